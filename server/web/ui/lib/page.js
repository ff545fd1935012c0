import { amend } from "./address.js";
import { ApiError } from "./api.js";

/** The life of one page: its parameters, what it polls, and what must be undone when it is left. */
export class Page {
  #polls = new Map(); // Each function that polls at once, and its last error.
  #life = new AbortController();
  #onErrors;

  constructor(parameters, onErrors) {
    this.parameters = parameters;
    this.#onErrors = onErrors;
    document.addEventListener("visibilitychange", () => this.refresh(), { signal: this.#life.signal });
  }

  /** Calls `show(await load())` again and again, while the page can be seen. Returns a function that does so now. */
  poll(period, load, show) {
    let timer;
    let latest = 0;
    const run = async () => {
      clearTimeout(timer);
      const turn = ++latest;
      if (document.hidden || this.#life.signal.aborted) return;
      const [data, error] = await load().then(
        (loaded) => [loaded, null],
        (thrown) => [null, thrown],
      );
      if (turn !== latest || this.#life.signal.aborted) return;
      if (error && !(error instanceof ApiError)) throw error;
      // Asking again would only fill ACL LOG.
      if (error?.status !== 403) timer = setTimeout(run, period);
      this.#polls.set(run, error);
      this.#onErrors([...this.#polls.values()]);
      if (!error && !this.#life.signal.aborted) show(data);
    };
    this.#polls.set(run, null);
    queueMicrotask(run);
    return run;
  }

  refresh() {
    for (const run of this.#polls.keys()) run();
  }

  change(parameters) {
    Object.assign(this.parameters, parameters);
    amend(parameters);
    this.refresh();
  }

  onLeave(undo) {
    this.#life.signal.addEventListener("abort", undo);
  }

  leave() {
    this.#life.abort();
  }
}
