// What each of the operator's tables fetches, and its columns.

import { call } from "./api.js";
import { button, element } from "./dom.js";
import { duration, number, size } from "./format.js";

const MOST = 50;
const KINDS = { saved: "saved query", durable: "durable, offline", group: "group" };
const TONES = { up: "good", starting: "doubt", paused: "doubt", down: "bad" };

const text = (title, read) => ({ title, text: (item) => read(item) ?? "" });
const figure = (title, key, format = number) => ({
  title,
  numeric: true,
  text: (item) => (item[key] === null ? "–" : format(item[key])),
});
const badge = (title, read) => ({
  title,
  version: read,
  node(item) {
    const [tone, label, detail] = read(item) || [];
    return tone && element("span", element(`span.badge.${tone}`, label), detail && ` ${detail}`);
  },
});

const QUERY = {
  title: "Query",
  version: ({ query, topic }) => [query, topic],
  node: ({ query, topic }) =>
    element("span", element("code", query.slice(0, 200)), topic !== "*" && element("span.quiet", ` in ${topic}`)),
};
const COSTS = [
  figure("Matching time", "seconds", duration),
  figure("Matches", "matched"),
  figure("Backlog", "backlog"),
  figure("Unread", "pending", size),
  badge("", ({ isolated }) => isolated && ["doubt", "isolated"]),
];

const fullName = ({ user, name }) => (user ? `${user}/${name}` : name);
const listing = (name) => (signal) => call(name, { limit: MOST }, signal);

/** Returns the tables that a user may see. `attempt(question, work)` asks for confirmation, and then does the work. */
export function viewsFor(me, attempt) {
  const action = (label, applies, question, work) => ({
    title: "",
    node: (item) => applies(item) && button("button.plain", label, () => attempt(question(item), () => work(item))),
  });
  const drop = (label, idOf) =>
    action(
      label,
      idOf,
      (item) => `Close the connection of client ${idOf(item)}, with all its subscriptions?`,
      (item) => call("clients.drop", { id: idOf(item) }),
    );
  return [
    {
      title: "Subscriptions",
      command: "subscriptions",
      load: listing("subscriptions.list"),
      key: ({ kind, client, user, name }) => [kind, client, user, name],
      columns: [
        text("Name", fullName),
        text("Client", ({ kind, client }) => KINDS[kind] ?? (kind === "link" ? `${client} (a child)` : client)),
        QUERY,
        ...COSTS,
        drop("Drop client", ({ client }) => client),
      ],
    },
    {
      title: "Clients",
      command: "clients list",
      load: listing("clients.list"),
      key: ({ id }) => id,
      columns: [
        text("Client", ({ id }) => id),
        text("User", ({ user }) => user),
        text("Protocol", ({ protocol, name }) => (name ? `${protocol} to ${name}` : protocol)),
        text("Address", ({ address }) => address),
        figure("Published", "published"),
        figure("Subscriptions", "subscriptions"),
        ...COSTS,
        drop("Drop", ({ id }) => id),
      ],
    },
    {
      title: "Topics",
      command: "topics",
      load: (signal) => call("topics.list", { limit: MOST, order: "rate" }, signal),
      key: ({ name }) => name,
      columns: [text("Topic", ({ name }) => name), figure("Messages", "messages"), figure("A second", "rate"), figure("Keys", "keys")],
    },
    {
      title: "Durable",
      command: "durable list",
      load: listing("durable.list"),
      key: ({ user, name }) => [user, name],
      columns: [
        text("Name", fullName),
        QUERY,
        figure("Done up to", "position", String),
        badge("State", ({ connected }) => (connected ? ["good", "connected"] : ["doubt", "offline"])),
        action(
          "Remove",
          () => true,
          ({ name }) => `Remove the durable subscription ${name}, and its position?`,
          ({ name, user }) => call("durable.remove", { name, user }),
        ),
      ],
    },
    me.admin && {
      title: "Sources",
      command: "status",
      load: async (signal) => ({ items: sourcesIn(await call("tree", {}, signal)) }),
      key: ({ broker, name }) => [broker, name],
      columns: [
        text("Source", ({ name }) => name),
        text("Broker", ({ broker }) => broker),
        text("Topic", ({ topic }) => topic),
        badge("State", ({ state, reason }) => [TONES[state] ?? "doubt", state, reason]),
        figure("Accepted", "accepted"),
        figure("Rejected", "rejected"),
        figure("A second", "rate"),
        figure("Silent for", "idle", duration),
      ],
    },
    {
      title: "Destinations",
      command: "destinations list",
      load: (signal) => call("destinations.list", {}, signal),
      key: ({ name }) => name,
      columns: [
        text("Destination", ({ name }) => name),
        text("Kind", ({ kind }) => kind),
        badge("State", ({ failure }) => (failure ? ["bad", "failing", failure] : ["good", "no failure"])),
      ],
    },
  ].filter(Boolean);
}

function sourcesIn({ name, sources, children }) {
  return [...sources.map((source) => ({ ...source, broker: name })), ...children.flatMap(sourcesIn)];
}
