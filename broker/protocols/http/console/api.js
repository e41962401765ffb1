// Requests to the broker, as the user who has signed in on this tab.

const KEY = "seshat-credentials";

/** Dispatches "online", "offline", and "signed-out" when the broker no longer takes the credentials. */
export const connection = new EventTarget();

export class Refusal extends Error {
  constructor(status, { code, reason }) {
    super(reason);
    Object.assign(this, { status, code });
  }
}

export function remember(user, token) {
  const bytes = new TextEncoder().encode(`${user}:${token}`);
  sessionStorage.setItem(KEY, `Basic ${btoa(String.fromCharCode(...bytes))}`);
}

export const forget = () => sessionStorage.removeItem(KEY);

export async function request(path, options = {}) {
  const credentials = sessionStorage.getItem(KEY);
  // X-Requested-With keeps the broker from opening the browser's own sign-in box.
  const headers = { "X-Requested-With": "console", ...(credentials && { Authorization: credentials }) };
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    if (options.signal?.aborted) throw error;
    connection.dispatchEvent(new Event("offline"));
    throw new Error("the broker does not answer");
  });
  connection.dispatchEvent(new Event(response.status === 401 ? "signed-out" : "online"));
  if (response.ok) return response;
  const fault = await response.json().catch(() => ({ reason: `${response.status} ${response.statusText}` }));
  throw new Refusal(response.status, fault);
}

export async function call(name, args = {}, signal = undefined) {
  return (await request(`api/${name}`, { method: "POST", body: JSON.stringify(args), signal })).json();
}
