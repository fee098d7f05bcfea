// Holds a template's form back until each slot is mapped, and says how many are left.
import { t } from "./ui.js";

const form = document.getElementById("slots");

function count() {
  const n = [...form.querySelectorAll("[required]")].filter((field) => !field.value.trim()).length;
  for (const button of form.querySelectorAll("button")) button.disabled = n > 0;
  document.getElementById("left").textContent = n ? t("template.left", { n }) : "";
}

form.addEventListener("input", count);
count();
