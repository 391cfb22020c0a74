"use strict";
// Sorts, filters and pages the table of labels. Only the rows on show are in the document, which
// keeps sorting quick with tens of thousands of labels.
(() => {
  const table = document.getElementById("label-table");
  if (!table) return;
  const [filter, present, shown, more] = ["filter", "present", "shown", "more"].map((id) =>
    document.getElementById(id),
  );
  const NAME = 0;
  const TRUE = 2;
  const MORE = 200;
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  const collator = new Intl.Collator(undefined, { numeric: true });
  const rows = [...body.rows].map((element) => ({
    element,
    values: [...element.cells].map((cell, column) =>
      column === NAME
        ? cell.firstChild.textContent
        : parseFloat(cell.textContent.replaceAll(",", "")),
    ),
  }));
  let sorted = rows;
  let limit = Number(table.dataset.rows);

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const matching = sorted.filter(
      ({ values }) =>
        values[NAME].toLowerCase().includes(wanted) && (!present.checked || values[TRUE] > 0),
    );
    const visible = matching.slice(0, limit).map(({ element }) => element);
    for (const element of visible) element.hidden = false;
    body.replaceChildren(...visible);
    const [part, whole] = [visible, matching].map((list) => list.length.toLocaleString("en"));
    shown.textContent = `Showing ${part} of ${whole}.`;
    more.hidden = visible.length === matching.length;
  }

  function sortBy(column) {
    const current = headers[column].getAttribute("aria-sort");
    const ascending = current ? current === "descending" : column === NAME;
    const sign = ascending ? 1 : -1;
    // A figure that is undefined goes last in either direction.
    const compare =
      column === NAME
        ? (a, b) => sign * collator.compare(a, b)
        : (a, b) => Number.isNaN(a) - Number.isNaN(b) || sign * (a - b) || 0;
    sorted = [...rows].sort((a, b) => compare(a.values[column], b.values[column]));
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[column].setAttribute("aria-sort", ascending ? "ascending" : "descending");
    draw();
  }

  headers.forEach((header, column) => header.addEventListener("click", () => sortBy(column)));
  filter.addEventListener("input", draw);
  present.addEventListener("change", draw);
  more.addEventListener("click", () => {
    limit += MORE;
    draw();
  });
  draw();
})();
