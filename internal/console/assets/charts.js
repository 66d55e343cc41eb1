// Shows a chart's values at the time under the pointer.

/** @type {{chart: Element, share: number} | null} */
let pointed = null;

/** Follows the pointer from now on. */
export function watchCharts() {
  document.addEventListener("pointermove", (event) => {
    const plot = event.target instanceof Element ? event.target.closest(".plot svg") : null;
    const chart = plot?.closest(".chart");
    if (pointed) show(pointed.chart, null);
    pointed = null;
    if (plot && chart) {
      const box = plot.getBoundingClientRect();
      pointed = { chart, share: (event.clientX - box.left) / box.width };
      showPointed();
    }
  });
}

/** Shows the values again, after the page has changed. */
export function showPointed() {
  if (pointed) show(pointed.chart, pointed.share);
}

/**
 * @param {Element} chart
 * @param {number | null} share of its width; null for the present
 */
function show(chart, share) {
  const cursor = chart.querySelector(".cursor");
  cursor?.setAttribute("visibility", share === null ? "hidden" : "visible");
  for (const end of ["x1", "x2"]) cursor?.setAttribute(end, `${(share ?? 0) * 100}%`);
  const steps = Number(chart.getAttribute("data-steps"));
  const back = Math.round((1 - (share ?? 1)) * steps);
  for (const key of chart.querySelectorAll("[data-values]")) {
    const values = (key.getAttribute("data-values") ?? "").split("|");
    key.textContent = values[values.length - 1 - back] ?? "–";
  }
  const end = chart.querySelector("[data-now]");
  const at = new Date(Date.now() - back * Number(chart.getAttribute("data-step-ms")));
  if (end) end.textContent = share === null ? end.getAttribute("data-now") : at.toLocaleTimeString(document.documentElement.lang);
}
