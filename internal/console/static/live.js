// Keeps a page up to date from the stream at its own address; see live.go. Links and forms with
// data-live change the address, and so the stream, without loading a page.
import { showTimes } from "./ui.js";

const offline = document.getElementById("offline");
let stream, retry, settling;

// What the reader or a script has set on an element stays.
const kept = new Set(["open", "tabindex", "role"]);

// morph makes the children of one element like those of another. It touches only what differs, so
// that focus, selection, scrolling and half-typed answers survive.
function morph(old, fresh) {
  let at = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    const same = node.id ? [...old.children].find((child) => child.id === node.id) : at?.nodeName === node.nodeName && !at.id && at;
    if (!same) {
      old.insertBefore(node, at);
      continue;
    }
    while (at && at !== same) {
      const gone = at;
      at = at.nextSibling;
      gone.remove();
    }
    if (at) at = at.nextSibling;
    else old.append(same);
    if (node.nodeType !== Node.ELEMENT_NODE) {
      if (same.data !== node.data) same.data = node.data;
    } else if (!same.matches(".button.dots")) {
      for (const { name } of [...same.attributes]) if (!kept.has(name) && !node.hasAttribute(name)) same.removeAttribute(name);
      for (const { name, value } of node.attributes) if (!kept.has(name) && same.getAttribute(name) !== value) same.setAttribute(name, value);
      morph(same, node);
    }
  }
  while (at?.nextSibling) at.nextSibling.remove();
  at?.remove();
}

// When a question is answered the next one moves up, and must not catch a tap meant for the last.
function settle() {
  document.body.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => document.body.classList.remove("settling"), 1000);
}

// The page that follows the reader's own answer comes with the class, so that it holds before any script runs.
if (document.body.matches(".settling")) settle();

function update(event) {
  const questions = [...document.querySelectorAll(".question")];
  for (const [name, html] of Object.entries(JSON.parse(event.data))) {
    const part = document.querySelector(`[data-part="${name}"]`);
    const fresh = document.createElement("template");
    fresh.innerHTML = html;
    morph(part, fresh.content);
    showTimes(part);
  }
  if (questions.some((question) => !question.isConnected)) settle();
  offline.hidden = true;
  document.querySelector("main").removeAttribute("aria-busy");
  document.dispatchEvent(new Event("updated"));
}

// A browser has only six connections to a host, so a tab that nobody sees gives its own back.
function listen() {
  stream?.close();
  clearTimeout(retry);
  if (document.hidden) return;
  stream = new EventSource(location.pathname + location.search);
  stream.addEventListener("parts", update);
  stream.addEventListener("last", () => stream.close());
  stream.addEventListener("reload", () => location.reload());
  stream.addEventListener("waiting", (event) => {
    for (const count of document.querySelectorAll("[href$=inbox] .count")) count.textContent = JSON.parse(event.data);
  });
  stream.addEventListener("error", () => {
    stream.close();
    // Leaving a page also ends its stream, which is no reason for alarm.
    retry = setTimeout(() => {
      offline.hidden = false;
      listen();
    }, 2000);
  });
}

// go shows another view of this page.
export function go(address) {
  history.replaceState(null, "", address);
  document.querySelector("main").setAttribute("aria-busy", "true");
  listen();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-live]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});

for (const form of document.querySelectorAll("form[data-live]")) {
  let typing;
  const apply = (event) => {
    event.preventDefault();
    clearTimeout(typing);
    typing = setTimeout(() => go("?" + new URLSearchParams([...new FormData(form)].filter(([, value]) => value))), 150);
  };
  form.addEventListener("input", apply);
  form.addEventListener("submit", apply);
}

document.addEventListener("toggle", ({ target }) => target.matches(".answers [open]") && target.querySelector("textarea").focus(), true);
document.addEventListener("visibilitychange", listen);
listen();
