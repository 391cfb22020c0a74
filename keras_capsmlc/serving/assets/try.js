"use strict";
// Texts and labels enter the document only as text nodes, never as markup.
(() => {
  const FAINTEST = 0.08;
  const find = (id) => document.getElementById(id);
  const [field, result, evidence, curl, copy] = ["text", "result", "evidence", "curl", "copy"].map(find);
  const latest = new Map();

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function bar(kind, share) {
    const made = element("i", `bar ${kind}`);
    made.style.setProperty("--share", `${Math.round(100 * share)}%`);
    return made;
  }

  // Half of an emoji, which a careless paste can leave, would be refused.
  const bodyOf = (text) => JSON.stringify({ instances: [text.replace(/\p{Surrogate}/gu, " ")] });
  const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const side = (weight) => (weight > 0 ? "for" : "against");

  // Gives the answer to `draw`, unless a later request for the same panel has been made.
  async function ask(panel, path, text, draw, fail) {
    const request = fetch(path, { method: "POST", body: bodyOf(text) })
      .then((response) => response.json())
      .catch(() => ({ error: "The server did not answer. Is it still running?" }));
    latest.set(panel, request);
    panel.setAttribute("aria-busy", true);
    const answer = await request;
    if (latest.get(panel) !== request) return;
    panel.setAttribute("aria-busy", false);
    if (answer.error) fail(answer.error);
    else draw(answer);
  }

  function titleOf(row, className) {
    const code = row.code ? [element("small", "code", element("bdi", "", row.code))] : [];
    return [element("bdi", className, row.name), ...code];
  }

  function showLabels(text, { summary, labels }) {
    const buttons = labels.map((row) => {
      const also = row.also.map((name) => element("small", "", "also under ", element("bdi", "", name)));
      const button = element(
        "button",
        row.selected ? "model" : "other",
        element("span", "name", ...titleOf(row, "chip"), ...also),
        element("span", "score", row.score.toFixed(2), bar("", row.score)),
      );
      button.setAttribute("aria-label", `${button.firstChild.textContent}, ${row.score.toFixed(2)}, ${row.selected ? "" : "not "}chosen`);
      return button;
    });

    function select(place, reveal) {
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === place));
      explain(text, labels[place], reveal);
    }

    function under(parent) {
      const items = labels.flatMap((row, place) =>
        row.parent === parent ? [element("li", "", buttons[place], ...under(place))] : [],
      );
      return items.length ? [element("ul", "", ...items)] : [];
    }

    buttons.forEach((button, place) => button.addEventListener("click", () => select(place, true)));
    const chosen = labels.filter((row) => row.selected).length;
    find("summary").textContent = summary;
    find("count").textContent = `${chosen || "none"} chosen`;
    find("tree").replaceChildren(...under(null));
    find("error").hidden = true;
    result.hidden = false;
    evidence.hidden = !labels.length;
    if (labels.length) select(0, false);
  }

  function explain(text, row, reveal) {
    function show({ pieces, words }, remark) {
      const passage = new DocumentFragment();
      for (const [piece, strength] of pieces) {
        const mark = Math.abs(strength) >= FAINTEST && element("mark", side(strength), piece);
        if (mark) mark.style.setProperty("--strength", Math.abs(strength).toFixed(2));
        passage.append(mark || piece);
      }
      const largest = Math.max(...words.map(([, weight]) => Math.abs(weight)));
      const lines = words.map(([word, weight]) => {
        const figure = (weight > 0 ? "+" : "−") + Math.abs(weight).toFixed(2);
        const size = bar(side(weight), Math.abs(weight) / largest);
        return element("tr", "", element("td", "name", element("bdi", "", word)), element("td", "", figure, size));
      });
      find("passage").replaceChildren(passage);
      find("words").tBodies[0].replaceChildren(...lines);
      find("words").hidden = find("legend").hidden = !words.length;
      find("remark").hidden = words.length > 0;
      find("remark").textContent = remark;
    }

    const nothing = { pieces: [], words: [] };
    const score = element("small", "", `score ${row.score.toFixed(3)}`);
    find("heading").replaceChildren(...titleOf(row, ""), score);
    // On a phone the words lie below the labels, out of sight.
    const stacked = getComputedStyle(evidence).position === "static";
    if (!reveal) show(nothing, "Weighing the words…");
    ask(
      evidence,
      `page/words?label=${encodeURIComponent(row.label)}`,
      text,
      (answer) => {
        show(answer, "No word moved this label's score.");
        if (reveal && stacked) evidence.scrollIntoView({ block: "nearest" });
      },
      (message) => show(nothing, message),
    );
  }

  function showCurl() {
    const url = new URL(document.querySelector("main").dataset.path, location.href).href;
    curl.textContent = `curl -d ${quoted(bodyOf(field.value || "Your text"))} ${quoted(url)}`;
    copy.textContent = "Copy";
  }

  find("form").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = field.value;
    ask(result, "page/labels", text, (answer) => showLabels(text, answer), (message) => {
      Object.assign(find("error"), { textContent: message, hidden: false });
      result.hidden = true;
    });
  });
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find("form").requestSubmit();
  });
  field.addEventListener("input", showCurl);
  copy.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(curl.textContent);
      copy.textContent = "Copied";
    } catch {
      // Over plain HTTP, a browser lends its clipboard only to a page from the same machine.
      getSelection().selectAllChildren(curl);
      copy.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
  });
  showCurl();
})();
