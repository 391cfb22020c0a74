"use strict";
// Draws, sorts, filters and pages each long table. Only the rows on show are in the document, which
// keeps a page quick with tens of thousands of labels. A row is a name, a remark and some figures.
for (const listing of document.querySelectorAll(".listing")) {
  const MORE = 200;
  const [filter, present, shown, more, body] = [".filter", ".present", ".shown", ".more", "tbody"].map(
    (query) => listing.querySelector(query),
  );
  const headers = [...listing.querySelectorAll("th")];
  const collator = new Intl.Collator(undefined, { numeric: true });
  const number = (text) => parseFloat(text.replaceAll(",", "").replace("−", "-"));
  const rows = JSON.parse(listing.dataset.rows);
  delete listing.dataset.rows;
  let sorted = rows;
  let limit = Number(listing.dataset.first);

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function line([name, remark, ...figures]) {
    const cells = figures.map((figure, place) => {
      const cell = element("td", "", figure);
      if (headers[place + 1].classList.contains("barred")) {
        cell.append(element("i", "bar"));
        cell.style.setProperty("--share", `${number(figure) || 0}%`);
      }
      return cell;
    });
    const named = element("td", "name", element("bdi", "", name), remark && element("small", "", remark));
    return element("tr", "", named, ...cells);
  }

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const matching = sorted.filter(
      (row) => row[0].toLowerCase().includes(wanted) && !(present.checked && row[2] === "0"),
    );
    const visible = matching.slice(0, limit);
    body.replaceChildren(...visible.map(line));
    const [part, whole] = [visible, matching].map((list) => list.length.toLocaleString("en"));
    shown.textContent = `Showing ${part} of ${whole}.`;
    more.hidden = visible.length === matching.length;
  }

  function sortBy(column) {
    const current = headers[column].getAttribute("aria-sort");
    const ascending = current ? current === "descending" : column === 0;
    const sign = ascending ? 1 : -1;
    // A figure that is undefined goes last in either direction.
    const compare = column
      ? (a, b) => Number.isNaN(a) - Number.isNaN(b) || sign * (a - b) || 0
      : (a, b) => sign * collator.compare(a, b);
    const keyed = rows.map((row) => [column ? number(row[column + 1]) : row[0], row]);
    sorted = keyed.sort((a, b) => compare(a[0], b[0])).map(([, row]) => row);
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[column].setAttribute("aria-sort", ascending ? "ascending" : "descending");
    draw();
  }

  headers.forEach((header, column) => header.addEventListener("click", () => sortBy(column)));
  filter.addEventListener("input", draw);
  present.addEventListener("change", draw);
  // After Back, a browser fills the controls in again, and sends no event but this one.
  window.addEventListener("pageshow", draw);
  more.addEventListener("click", () => {
    limit += MORE;
    draw();
    if (more.hidden) shown.focus({ preventScroll: true });
  });
  draw();
}
