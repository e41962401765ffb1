// Signing in and out.

import { call, connection, forget, remember } from "./api.js";
import { find } from "./dom.js";
import { sleep } from "./timing.js";

/** Returns the answer of `whoami`, after asking for a user and a token if the broker has users. */
export async function signIn() {
  const already = await known();
  find("#loading").remove();
  const me = already ?? (await asked());
  connection.addEventListener("signed-out", signOut);
  find("#user").textContent = me.user;
  find("#sign-out").hidden = !me.user;
  find("#sign-out").addEventListener("click", signOut);
  return me;
}

function signOut() {
  forget();
  location.reload(); // so that nothing of this user's stays on the page
}

async function known() {
  for (;;) {
    try {
      return await call("whoami");
    } catch (error) {
      if (error.status === 401) return null;
      await sleep(1000);
    }
  }
}

function asked() {
  const form = find("#sign-in");
  const { user, token } = form.elements;
  form.hidden = false;
  user.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      remember(user.value.trim(), token.value.trim());
      try {
        resolve(await call("whoami"));
        form.remove();
      } catch (error) {
        forget();
        find(".problem", form).textContent = `Not signed in: ${error.message}.`;
        token.select();
      }
    });
  });
}
