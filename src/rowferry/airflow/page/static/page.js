// Airflow shows the page in a frame of its own origin, which may not navigate the window around it.
const airflow = window.parent === window ? null : window.parent;

function followTheme() {
  document.documentElement.style.colorScheme = airflow.document.documentElement.classList.contains("dark") ? "dark" : "light";
}

function openInAirflow(event) {
  const link = event.target.closest("a");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    airflow.history.pushState(null, "", link.href);
    airflow.dispatchEvent(new PopStateEvent("popstate"));
  }
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const state = document.querySelector("[name=state]:checked").value;
  for (const table of document.querySelectorAll("tbody")) {
    const others = words.filter((word) => !table.dataset.names.toLowerCase().includes(word));
    const isOpen = others.length > 0 || table.querySelector(".sources")?.ariaExpanded === "true";
    for (const source of table.querySelectorAll(".source, .more")) {
      const name = source.dataset.name?.toLowerCase();
      source.hidden = !(isOpen && (name === undefined || others.every((word) => name.includes(word))));
    }
    const isFound = others.length === 0 || table.querySelector(":is(.source, .more):not([hidden])");
    table.hidden = !isFound || !["", table.dataset.state].includes(state);
  }
  sessionStorage.setItem("rowferry-search", search.value); // so that a refresh keeps them
  sessionStorage.setItem("rowferry-state", state);
}

function toggleSources(event) {
  if (event.target.matches(".sources")) {
    event.target.ariaExpanded = event.target.ariaExpanded !== "true";
    filter();
  }
}

// By the server's clock, since the browser's may be wrong.
function markOldLags() {
  const now = Date.parse(document.body.dataset.now) + Date.now() - openedAt;
  for (const lag of document.querySelectorAll(".lag")) {
    const seconds = Math.round((now - Date.parse(lag.dataset.readAt)) / 1000);
    if (seconds > 10) {
      lag.classList.add("old");
      lag.querySelector(".when").textContent = `, as of ${seconds < 100 ? `${seconds} s` : `${Math.floor(seconds / 60)} min`} ago`;
    }
  }
}

if (airflow) {
  followTheme();
  new MutationObserver(followTheme).observe(airflow.document.documentElement, { attributeFilter: ["class"] });
  document.addEventListener("click", openInAirflow);
}
const search = document.getElementById("search");
if (search) {
  search.value = sessionStorage.getItem("rowferry-search") ?? search.value;
  for (const choice of document.querySelectorAll("[name=state]")) {
    choice.checked ||= choice.value === sessionStorage.getItem("rowferry-state");
  }
  document.addEventListener("input", filter);
  document.addEventListener("click", toggleSources);
  filter();
}
const openedAt = Date.now();
setInterval(markOldLags, 5000);
for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleTimeString();
}
if (document.getElementById("reading")) {
  setTimeout(() => location.reload(), 2000);
}
