// One saved query: its counts, the state of its destination, and its latest matches.

import { call } from "./api.js";
import { button, element } from "./dom.js";
import { counted, number } from "./format.js";
import { card } from "./message.js";
import { queryHeading } from "./query-heading.js";

const LATEST = 10;

export class SavedQuery {
  #state = element("div.summary");
  #matches = element("ol", { hidden: "" });

  constructor(item, { box, why, me, attempt }) {
    const which = { name: item.name, user: item.user };
    const unfold = button("button.plain", "Matches", () => attempt(() => this.#toggle(unfold, which, why)), {
      "aria-expanded": false,
    });
    const remove = button("button.plain", "Remove", () => {
      if (confirm(`Remove ${item.name}, and send no more of its matches?`)) attempt(() => call("queries.remove", which));
    });
    const watch = me.subscribe.length > 0 && button("button.plain", "Watch", () => box.run(item));
    this.element = element("li", queryHeading(item, me, [unfold, watch, remove]), this.#state, this.#matches);
  }

  update(item) {
    const warn = (text) => element("p.warning", text);
    const { matched, failure, refused, last_refusal, expired, gaps } = item;
    const lines = [
      element("p.quiet", counted(matched, "match", "matches"), item.to && destination(item)),
      failure && element("p.problem", failure),
      refused && warn(`${number(refused)} refused by the destination, the last with: ${last_refusal.reason}`),
      expired && warn(`${number(expired)} expired before they could be delivered.`),
      gaps && warn(`${counted(gaps, "gap")}: the log no longer had some of the stream.`),
    ];
    this.#state.replaceChildren(...lines.filter(Boolean));
  }

  async #toggle(toggle, which, why) {
    const opening = this.#matches.hidden;
    if (opening) {
      const { items } = await call("matches.list", { ...which, newest_first: true, limit: LATEST });
      const stored = (match) => card({ ...match, body: match.message, time: new Date(match.time) }, [], (...chosen) => why.choose(...chosen));
      this.#matches.replaceChildren(...(items.length ? items.map(stored) : [element("li.quiet", "No match yet.")]));
    }
    this.#matches.hidden = !opening;
    toggle.setAttribute("aria-expanded", opening);
  }
}

function destination({ destinations, delivered, waiting, failure }) {
  const [tone, state] = failure ? ["bad", "failing"] : waiting ? ["doubt", "sending"] : ["good", "up to date"];
  const counts = ` · ${number(delivered)} sent to ${destinations.join(", ")}${waiting ? `, ${number(waiting)} waiting` : ""} `;
  return [counts, element(`span.badge.${tone}`, state)];
}
