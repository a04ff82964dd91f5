import { follow, get } from "../api.js";
import { h, show } from "../dom.js";
import { counted, moment, number } from "../format.js";
import { badge, card, empty, heading, link, notice, table, tile } from "../parts.js";

export const cluster = (page, _parameters, signal) =>
  follow(signal, 3, () => get("cluster"), (view) => {
    const { constraints, audit } = view;
    const sum = (of) => constraints.reduce((total, each) => total + (of(each) ?? 0), 0);
    const violations = sum((each) => each.audit?.total);
    const exceptions = new Set(constraints.flatMap((each) => each.exceptions.map((x) => x.name)));
    const gravest = constraints.toSorted((a, b) => (b.audit?.total ?? 0) - (a.audit?.total ?? 0));
    show(page,
      heading("Cluster", audit &&
        `The last audit judged ${counted(audit.objects, "object")}, and ended at ${moment(audit.ended_at)}.`),
      !audit && notice("info", null, view.has_audits
        ? "No audit has finished here. If there are several replicas, only the leader audits: open its console."
        : ["This server does not audit. To see violations by namespace, run it with ",
          h("code", "--controller"), " and an ", h("code", "--audit-interval"), "."]),
      view.problems.map((text) => notice("warn", null, text)),
      h("dl.tiles",
        tile("Constraints", number(constraints.length)),
        tile("Audit violations", audit ? number(violations) : "–", violations ? "bad" : ""),
        tile("Exceptions", number(exceptions.size)),
        tile("Pods that failed open", audit ? number(audit.total_failed_open) : "–",
          audit?.total_failed_open ? "warn" : "")),
      audit?.total_failed_open > 0 && failedOpen(audit),
      constraints.length ? gravest.map(constraintOf) : h("section.card", empty("No constraints",
        "Apply a ConstraintTemplate and a constraint, and they appear here.", "kubectl apply -f FOLDER")));
  });

function constraintOf(constraint) {
  const { kind, name, audit, exceptions, enforced } = constraint;
  const part = (title, ...content) => h("div", h("h3", title), content);
  return h("section.card.constraint",
    h("header", h("h2", name, h("span.quiet", kind)),
      audit && audit.total !== null && badge(counted(audit.total, "violation"), audit.total ? "bad" : "good")),
    alerts(constraint),
    h("div.parts",
      part(constraint.warnings.length ? "Meant to be enforced at" : "Enforced at", enforced.length
        ? h("ul", enforced.map((each) => h("li.spread", each.place, h("span", each.actions.map((x) => badge(x))))))
        : h("p.quiet", "Nowhere"),
        constraint.enforced_reason !== "" && h("p.quiet", `Not by a policy alone: ${constraint.enforced_reason}`)),
      part("Violations by namespace", namespaces(audit)),
      part("Exceptions", exceptions.length ? h("ul", exceptions.map(exceptionOf)) : h("p.quiet", "None"),
        audit?.waived > 0 && h("p.quiet", `${counted(audit.waived, "violation")} waived`))),
    audit?.violations.length > 0 && h("details",
      h("summary", { "data-key": `${kind}/${name}` }, audit.violations.length < audit.total
        ? `The first ${audit.violations.length} violations` : "Violations"),
      table("violations", ["Namespace", "Object", "Message"], audit.violations.map((each) =>
        h("tr", h("td.mono", each.namespace ?? "–"), h("td.mono", `${each.kind} ${each.name}`),
          h("td", each.message))))));
}

function alerts({ name, fault, warnings, audit, failed_open: failedOpen }) {
  const found = [...new Set([fault, ...(audit?.errors ?? [])])].filter(Boolean)
    .map((text) => notice("bad", null, text));
  found.push(...warnings.map((text) => notice("warn", null, text)));
  if (failedOpen) {
    const href = link("decisions", { outcome: "failed open", text: name });
    found.push(notice("warn", null, "It could not check ",
      h("a", { href, "data-key": href }, counted(failedOpen, "request")), ", and failed open."));
  }
  return found.length > 0 && h("div.body", found);
}

function namespaces(audit) {
  if (!audit?.total) return h("p.quiet", audit?.total === 0 ? "None" : "Not audited");
  const most = audit.namespaces[0][1];
  return [
    h("ul.bars", audit.namespaces.map(([name, count]) => {
      const bar = h("span.bar");
      bar.style.width = `${(100 * count) / most}%`;
      return h("li", h("span.mono", { title: name }, name || "(cluster)"), h("span", bar), h("b", number(count)));
    })),
    audit.more_namespaces > 0 && h("p.quiet", `and ${counted(audit.more_namespaces, "more namespace")}`),
  ];
}

const exceptionOf = (each) => h("li",
  h("div.spread", h("span.mono", each.name), each.has_expired
    ? badge("expired") : h("span.quiet", each.expires ? `until ${each.expires.slice(0, 10)}` : "no expiry")),
  h("p.quiet", each.reason));

const failedOpen = ({ failed_open: pods, total_failed_open: total }) =>
  card("Pods that failed open", pods.length < total && `The first ${pods.length}`,
    h("div.body", h("p.quiet", "Their images were not verified when they were admitted. Replace them."),
      h("ul.chips", pods.map(([namespace, name]) => h("li.mono", `${namespace}/${name}`)))));
