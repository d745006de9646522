"use strict";

// The address holds the filters and the theme, so that a view can be linked to.
const address = new URL(location.href);

function remember(name, value) {
  value ? address.searchParams.set(name, value) : address.searchParams.delete(name);
  address.hash = location.hash;
  history.replaceState(null, "", address);
}

function applyTheme(theme) {
  if (theme !== "light" && theme !== "dark") return;
  document.documentElement.dataset.theme = theme;
  for (const link of document.querySelectorAll('a[href*=".html"]')) {
    const target = new URL(link.href);
    target.searchParams.set("theme", theme);
    link.href = target;
  }
}

const themeButton = document.getElementById("theme");
themeButton.hidden = false;
themeButton.onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark";
  remember("theme", theme);
  applyTheme(theme);
};
applyTheme(address.searchParams.get("theme"));

function passes(element, { name, value }) {
  const own = element.dataset[name];
  if (!value || own === undefined) return true;
  if (name === "cell") return own.toLowerCase().includes(value.trim().toLowerCase());
  return name === "provider" ? own.split("+").includes(value) : own === value;
}

const form = document.getElementById("filters");
if (form) {
  const fields = [...form.querySelectorAll("input, select")];
  const filtered = [...document.querySelectorAll("[data-cell], [data-machine]")];
  const apply = () => {
    for (const field of fields) remember(field.name, field.value);
    for (const element of filtered) element.hidden = !fields.every((field) => passes(element, field));
    const nothing = filtered.every((element) => element.hidden || !element.dataset.cell);
    const active = fields.some((field) => field.value);
    if (active) for (const fold of document.querySelectorAll(".fold")) fold.open = true;
    form.querySelector("output").value = !active ? "" : nothing ? "Nothing matches." : "Filtered.";
  };
  for (const field of fields) {
    const wanted = address.searchParams.get(field.name) ?? "";
    field.value = wanted;
    // A link to the slower rows must show none on a night that has none.
    if (field.selectedIndex < 0) field.add(new Option(wanted, wanted, false, true));
  }
  form.hidden = false;
  form.oninput = apply;
  form.onsubmit = (event) => event.preventDefault();
  form.onreset = () => setTimeout(apply); // the fields are cleared after this event
  apply();
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (!(target instanceof HTMLDetailsElement)) return;
  target.hidden = false;
  target.open = true;
  target.closest(".fold").open = true;
  target.scrollIntoView();
  target.querySelector("summary").focus();
}
addEventListener("hashchange", openTarget);
openTarget();
