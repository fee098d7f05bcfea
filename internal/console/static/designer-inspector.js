// The inspector's fields come from the server. This turns what is done to them into amendments.
import { showTimes } from "./ui.js";

const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.at || ""}`;

// morph makes an element like another, and keeps every child that it can, so that focus, caret,
// scrolling and open folds stay. The field in use keeps its text, unless that is to be overwritten.
function morph(old, fresh, overwrite) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const { value, checked } = fresh;
  const typed = old.value;
  for (const { name } of [...old.attributes]) if (name !== "open" && name !== "style" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morphChildren(old, fresh, overwrite);
  if (!old.matches("input, select, textarea")) return;
  const wanted = old === document.activeElement && !overwrite && !old.matches("select") ? typed : value;
  if (old.value !== wanted) old.value = wanted;
  if (old.type === "checkbox") old.checked = checked;
}

function morphChildren(old, fresh, overwrite) {
  for (const node of [...fresh.childNodes]) if (node.nodeType === Node.TEXT_NODE && /^\s*\n\s*$/.test(node.data)) node.remove();
  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  pairs.forEach(([kept, node], i) => {
    if (kept) morph(kept, node, overwrite);
    if (old.childNodes[i] !== (kept ?? node)) old.insertBefore(kept ?? node, old.childNodes[i] ?? null);
  });
}

export function makeInspector(root, { ask, select, showLine }) {
  const shown = new Set();
  let held = false;
  let drawing = false; // a field that goes away in use reports a change, which is not the user's
  const addressOf = (element) => element.closest("[data-at]").dataset.at;
  const spot = (address) => root.querySelector(`[data-at="${CSS.escape(address)}"]`);

  function focus(address) {
    let place;
    while (address && !(place = spot(address))) address = address.replace(/\/?[^/]*$/, "");
    const field = place?.querySelector("input, select, textarea, .adds button") ?? root.querySelector("h2");
    field?.focus();
    if (field?.matches("[data-late]")) field.select();
  }

  function typed({ target: field, type }) {
    const action = field.closest("[data-do]");
    if (!action || held || drawing) return;
    const at = addressOf(field);
    const left = type === "change";
    if (action.matches(".builder")) {
      if (left || !field.validity.valid) return;
      const parts = Object.fromEntries([...action.querySelectorAll("[name]")].map((part) => [part.name, part.value]));
      if (field.name === "subject") delete parts.test;
      shown.add(at);
      ask({ amendment: { do: action.dataset.do, at, parts }, place: at });
    } else if (field.matches("[data-late]")) { // a name changes other places too, so only once it is whole
      if (left) ask({ amendment: { do: action.dataset.do, at, value: field.value } });
    } else if (!left) {
      shown.add(at).add(`${at}:text`);
      ask({ amendment: { do: "set", at, value: field.type === "checkbox" ? String(field.checked) : field.value }, place: at });
    } else if (field.value === "") {
      ask({ amendment: { do: "clear", at }, place: at, now: true });
    }
  }
  root.addEventListener("input", typed);
  root.addEventListener("change", typed);
  root.addEventListener("beforeinput", (event) => held && event.preventDefault());

  root.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (!button || held) return;
    const { do: action, step, show, select: other, insert, line, text } = button.dataset;
    if (other) select(other, () => focus(""));
    else if (line) showLine(Number(line));
    else if (show) {
      shown.add(show);
      button.closest("details").open = false;
      ask({ after: () => focus(show) });
    } else if (text !== undefined) {
      if (!shown.delete(`${addressOf(button)}:text`)) shown.add(`${addressOf(button)}:text`);
      ask();
    } else if (insert) {
      const field = spot(addressOf(button)).querySelector("textarea");
      field.setRangeText(`{{ ${insert} }}`, field.selectionStart, field.selectionEnd, "end");
      field.focus();
      field.dispatchEvent(new Event("input", { bubbles: true }));
    } else if (action) {
      const at = step ?? addressOf(button);
      if (action !== "append" && at) for (const address of shown) if (address.startsWith(at.replace(/\/\d+$/, ""))) shown.delete(address);
      ask({ amendment: { do: action, at, value: button.value }, shifts: true, after: () => at || focus("") });
    }
  });

  return {
    shown: () => [...shown],
    // hold ignores the fields while their addresses may be out of date.
    hold: (on) => (held = on),
    focusHeading: () => focus(""),
    focusFinding: () => focus(root.querySelector(".field-findings")?.id.replace(/:findings$/, "")),
    show(html, { focus: address, overwrite }) {
      const fresh = document.createElement("template");
      fresh.innerHTML = html;
      const before = document.activeElement;
      const [start, end] = [before?.selectionStart, before?.selectionEnd];
      const within = root.contains(before);
      drawing = true;
      if (root.querySelector("#inspected")?.dataset.at !== fresh.content.querySelector("#inspected")?.dataset.at) {
        root.replaceChildren();
        root.scrollTop = 0;
        shown.clear();
      }
      morphChildren(root, fresh.content, overwrite);
      drawing = false;
      showTimes(root);
      if (address) focus(address);
      else if (within && document.activeElement !== before) { // a line has become a box, or the other way round
        const after = document.getElementById(before.id);
        after?.focus();
        if (start != null && after?.selectionStart != null) after.setSelectionRange(start, end);
      }
    },
  };
}
