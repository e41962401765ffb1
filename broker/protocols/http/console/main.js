// Starts the panels that the user may see.

import { connection } from "./api.js";
import { CurrentMatches } from "./current.js";
import { find } from "./dom.js";
import { startFields } from "./fields.js";
import { startGroups } from "./groups.js";
import { LiveMatches } from "./matches.js";
import { Operations } from "./operations.js";
import { QueryBox } from "./query-box.js";
import { SavedQueries } from "./saved.js";
import { signIn } from "./session.js";
import { startTheme } from "./theme.js";
import { startTree } from "./tree.js";
import { Why } from "./why.js";

function describeGrants({ subscribe, publish, restrict }) {
  const may = (verb, topics) => (topics.length ? `may ${verb} to ${topics.join(", ")}` : `may not ${verb}`);
  const only = restrict ? ` You receive only what matches ${restrict}.` : "";
  return `You ${may("subscribe", subscribe)}, and ${may("publish", publish)}.${only}`;
}

startTheme();
connection.addEventListener("offline", () => (find("#offline").hidden = false));
connection.addEventListener("online", () => (find("#offline").hidden = true));

const me = await signIn();
const subscribes = me.subscribe.length > 0;
document.title = `${me.broker} · seshat-broker`;
find("#broker").textContent = `${me.broker} · ${me.version}`;
find("#grants").textContent = describeGrants(me) + (me.admin ? "" : " Seeing the tree needs the admin grant.");
find("#grants").hidden = me.admin && subscribes && !me.restrict;
find("#tree").hidden = !me.admin;
find("#watch").hidden = find("#why").hidden = find("#saved form").hidden = !subscribes;
find("#saved").hidden = !subscribes && !me.admin;
find("main").hidden = false;

const box = new QueryBox();
const why = new Why(box);
if (me.admin) startTree();
new Operations(me);
if (me.admin || subscribes) new SavedQueries(box, why, me);
if (me.admin || subscribes) startGroups(box, me);
if (subscribes) {
  new CurrentMatches(box, why);
  new LiveMatches(box, why);
  startFields(box);
  const linked = new URLSearchParams(location.hash.slice(1)).get("query");
  if (linked) box.run({ query: linked });
  if (matchMedia("(pointer: fine)").matches) box.focus(); // a phone's keyboard would cover the page
}
