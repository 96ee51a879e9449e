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
    const names = table.dataset.names.toLowerCase();
    table.hidden = !words.every((word) => names.includes(word)) || !["", table.dataset.state].includes(state);
  }
  sessionStorage.setItem("rowferry-search", search.value); // so that a refresh keeps it
}

if (airflow) {
  followTheme();
  new MutationObserver(followTheme).observe(airflow.document.documentElement, { attributeFilter: ["class"] });
  document.addEventListener("click", openInAirflow);
}
const search = document.getElementById("search");
if (search) {
  search.value = sessionStorage.getItem("rowferry-search") ?? "";
  document.addEventListener("input", filter);
  filter();
}
for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleTimeString();
}
if (document.getElementById("reading")) {
  setTimeout(() => location.reload(), 2000);
}
