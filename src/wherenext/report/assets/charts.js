"use strict";

for (const chart of document.querySelectorAll("[data-figure]")) {
  const config = { displayModeBar: false, responsive: true };
  Plotly.newPlot(chart, { ...JSON.parse(chart.dataset.figure), config });
}
