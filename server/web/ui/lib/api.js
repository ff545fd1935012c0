import { query } from "./address.js";
import { fromText } from "./bytes.js";

export class ApiError extends Error {
  /** `status` is 0 if the broker gave no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// Not a cookie: a browser would send that to every other port of the host, and with other sites' requests.
const tokenKey = "millrace-token";
export const hasLogin = () => sessionStorage.getItem(tokenKey) !== null;

async function send(method, path, parameters, authorization) {
  const headers = { "X-Requested-With": "millrace" };
  if (authorization || hasLogin())
    headers.Authorization = authorization ?? `Bearer ${sessionStorage.getItem(tokenKey)}`;
  let response, text;
  try {
    response = await fetch(`api/${path}${query(parameters)}`, { method, headers, signal: AbortSignal.timeout(20_000) });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The broker does not answer.");
  }
  if (!response.ok) throw new ApiError(response.status, text.trim() || response.statusText);
  return JSON.parse(text);
}

export const get = (path, parameters = {}) => send("GET", path, parameters);
export const post = (path, parameters = {}) => send("POST", path, parameters);

export async function logIn(user, password) {
  const { token } = await send("POST", "login", {}, `Basic ${btoa(fromText(`${user}:${password}`))}`);
  sessionStorage.setItem(tokenKey, token);
}

export const forgetLogin = () => sessionStorage.removeItem(tokenKey);
