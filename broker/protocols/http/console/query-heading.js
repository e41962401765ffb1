// The first two lines of a saved query or a group in its list: its name with some buttons, and its query.

import { element } from "./dom.js";

export function queryHeading({ name, user, query, topic, sql }, me, buttons) {
  const details = [user !== me.user && `of ${user}`, topic !== "*" && `in ${topic}`, sql && "SQL"].filter(Boolean).join(" · ");
  return [
    element("div.row", element("b.clip.spring", { title: name }, name), element("span", buttons)),
    element("p", element("code", query.slice(0, 500)), details && element("span.quiet", ` ${details}`)),
  ];
}
