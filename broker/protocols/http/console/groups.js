// Groups: the members and the counts of each one that the user may see. The panel is hidden while there are none.

import { call } from "./api.js";
import { button, element, find } from "./dom.js";
import { counted, number } from "./format.js";
import { KeyedList } from "./keyed-list.js";
import { queryHeading } from "./query-heading.js";
import { latest, poll } from "./timing.js";

const MOST = 200;

export function startGroups(box, me) {
  const note = element("li.quiet", `These are the first ${MOST}; seshat-broker groups list shows all.`);
  find("#groups .queries").append(note);
  const list = new KeyedList(note, (item) => new GroupRow(item, box, me, remove));

  const refresh = latest(0, async (signal) => {
    const { items, next } = await call("groups.list", { limit: MOST }, signal).catch((error) => {
      if (!signal.aborted) throw error;
      return {};
    });
    if (signal.aborted) return;
    list.show(items, ({ user, name, query, sql, topic }) => [user, name, query, sql, topic]);
    note.hidden = !next;
    find("#groups").hidden = !items.length;
  });

  async function remove({ name, user }) {
    if (!confirm(`Remove the group ${name}, and all that waits for it?`)) return;
    const problem = await call("groups.remove", { name, user }).then(() => "", (error) => error.message);
    find("#groups > .problem").textContent = problem;
    await refresh();
  }

  poll(2000, () => refresh());
}

class GroupRow {
  #state = element("div.summary");

  constructor(item, box, me, remove) {
    const watchDead = () => box.run({ query: "*", sql: false, topic: `dead.${item.name}` });
    const actions = [
      me.subscribe.length > 0 && button("button.plain", "Watch dead", watchDead),
      button("button.plain", "Remove", () => remove(item)),
    ];
    this.element = element("li", queryHeading(item, me, actions), this.#state);
  }

  update({ name, members, waiting, unacknowledged, dead, gaps }) {
    const counts = `${counted(members, "member")} · ${number(waiting)} waiting · ${number(unacknowledged)} unacknowledged `;
    const lines = [
      element("p.quiet", counts, !members && waiting > 0 && element("span.badge.doubt", "nobody is working")),
      dead && element("p.warning", `${number(dead)} given up, and published to dead.${name}.`),
      gaps && element("p.warning", `${counted(gaps, "gap")}: the log no longer had some of the stream.`),
    ];
    this.#state.replaceChildren(...lines.filter(Boolean));
  }
}
