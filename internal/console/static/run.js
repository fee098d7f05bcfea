// Makes the graph of a run a way to choose its steps.
import { go } from "./live.js";

const canvas = document.querySelector("[data-part=graph]");
const inspector = document.getElementById("inspector");
let steps = {};
let chosen = false;
let followed;

function refresh() {
  steps = JSON.parse(canvas.querySelector("[data-steps]")?.dataset.steps ?? "{}");
  const selected = inspector.querySelector("[data-key]")?.dataset.key;
  canvas.querySelector("svg")?.setAttribute("role", "group");
  for (const [id, key] of Object.entries(steps)) {
    const node = document.getElementById(id);
    node?.setAttribute("tabindex", "0");
    node?.setAttribute("role", node.querySelector(".member") ? "group" : "button");
    node?.classList.toggle("selected", key === selected);
  }
  const node = canvas.querySelector(".selected");
  if (node && followed !== selected) {
    const [box, view] = [node.getBoundingClientRect(), canvas.getBoundingClientRect()];
    if (box.top < view.top || box.bottom > view.bottom) canvas.scrollTop += box.top - view.top - view.height / 3;
  }
  followed = selected;
  // Where the columns are stacked, what was chosen may be out of sight.
  if (chosen && getComputedStyle(inspector).position !== "sticky") inspector.scrollIntoView();
  chosen = false;
}

function choose(event) {
  const key = steps[event.target.closest("[tabindex]")?.id];
  if (!key) return;
  event.preventDefault();
  const address = new URL(location);
  address.searchParams.set("step", key);
  chosen = true;
  go(address);
}

canvas.addEventListener("click", choose);
canvas.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && choose(event));
document.addEventListener("click", (event) => (chosen ||= Boolean(event.target.closest("a.lane"))));
document.addEventListener("updated", refresh);
refresh();
