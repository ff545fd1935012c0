import { logIn } from "../lib/api.js";
import { h, region } from "../lib/dom.js";
import { banner, brand } from "../lib/parts.js";

export function login(onSuccess) {
  const user = h("input", { value: "default", autocomplete: "username", autocapitalize: "off", spellcheck: "false" });
  const password = h("input", { type: "password", autocomplete: "current-password" });
  const trouble = region();
  const onsubmit = (event) => {
    event.preventDefault();
    logIn(user.value, password.value).then(onSuccess, (error) => {
      trouble.show(h("div", { role: "alert" }, banner("danger", error.message)));
      password.select();
    });
  };
  return h(
    "form.login",
    { onsubmit },
    brand(),
    h("div", h("h1", "Log in"), h("p.muted", "With any of this broker's users.")),
    h("label.field", "User", user),
    h("label.field", "Password", password),
    trouble,
    h("button.button.primary", "Log in"),
  );
}
