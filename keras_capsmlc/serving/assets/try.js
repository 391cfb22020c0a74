"use strict";
// Texts and labels enter the document only as text nodes, never as markup.
(() => {
  const FAINTEST = 0.08;
  const SECONDS = 30;
  const LONGEST_ARGUMENT = 20_000;
  const find = (id) => document.getElementById(id);
  const [field, result, evidence, curl, copy] = ["text", "result", "evidence", "curl", "copy"].map(find);
  let pending = null;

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

  function say(id, message) {
    Object.assign(find(id), { textContent: message, hidden: !message });
    if (message) find(id).scrollIntoView({ block: "nearest" });
  }

  function stop() {
    pending?.abort();
    pending = null;
    if (document.activeElement === find("cancel")) find("submit").focus();
    find("cancel").hidden = true;
  }

  // Takes away all that was said of the last text.
  function clear() {
    stop();
    result.hidden = true;
    for (const id of ["tree", "passage"]) find(id).replaceChildren();
    find("words").tBodies[0].replaceChildren();
    say("error", "");
    say("notice", "");
  }

  // Gives the answer to `draw`, unless the request has been cancelled or overtaken by then.
  async function ask(path, text, draw) {
    stop();
    const request = (pending = new AbortController());
    const timer = setTimeout(() => request.abort(), 1000 * SECONDS);
    find("cancel").hidden = false;
    const answer = await fetch(path, { method: "POST", body: bodyOf(text), signal: request.signal })
      .then(async (response) => ({ status: response.status, ...(await response.json()) }))
      .catch(() => ({
        error: `The server did not answer${request.signal.aborted ? ` within ${SECONDS} seconds` : ""}. Is it still running?`,
      }));
    clearTimeout(timer);
    if (pending !== request) return;
    stop();
    if (answer.status === 200) draw(answer);
    else if (answer.status === 409) label(answer.error);
    else {
      clear();
      say("error", answer.error ?? `The server answered with status ${answer.status}.`);
    }
  }

  function label(news = "") {
    const text = field.value;
    clear();
    ask("page/labels", text, (answer) => {
      showLabels(text, answer);
      say("notice", `${news} ${answer.notice}`.trim());
    });
  }

  function titleOf(row, className) {
    const code = row.code ? [element("small", "code", element("bdi", "", row.code))] : [];
    return [element("bdi", className, row.name), ...code];
  }

  function showLabels(text, { summary, edition, labels }) {
    const buttons = labels.map((row) => {
      const also = row.also.map((name) => element("small", "", "also under ", element("bdi", "", name)));
      const button = element(
        "button",
        row.selected ? "model" : "other",
        element("span", "name", ...titleOf(row, "chip"), ...also),
        element("span", "score", row.shown, bar("", row.score)),
      );
      button.setAttribute("aria-label", `${[...button.firstChild.children].map((part) => part.textContent).join(" ")}, ${row.shown}, ${row.selected ? "" : "not "}chosen`);
      return button;
    });

    function select(place, reveal) {
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === place));
      explain(text, edition, labels[place], reveal);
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
    result.hidden = false;
    evidence.hidden = !labels.length;
    if (labels.length) select(0, false);
  }

  function explain(text, edition, row, reveal) {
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

    const score = element("small", "", `score ${row.shown}, ${row.selected ? "" : "not "}chosen`);
    find("heading").replaceChildren(...titleOf(row, ""), score);
    // On a phone the words lie below the labels, out of sight.
    const stacked = getComputedStyle(evidence).position === "static";
    show({ pieces: [], words: [] }, "Weighing the words…");
    ask(`page/words?${new URLSearchParams({ label: row.label, edition })}`, text, (answer) => {
      show(answer, "No word moved this label's score.");
      if (reveal && stacked) evidence.scrollIntoView({ block: "nearest" });
    });
  }

  function showCurl() {
    const url = new URL(document.querySelector("main").dataset.path, location.href).href;
    const body = quoted(bodyOf(field.value || "Your text"));
    // The system limits a program's arguments, but not those of the shell's own `printf`.
    const command = body.length > LONGEST_ARGUMENT ? `printf %s ${body} | curl -d @-` : `curl -d ${body}`;
    curl.textContent = `${command} ${quoted(url)}`;
    copy.textContent = "Copy";
  }

  find("form").addEventListener("submit", (event) => {
    event.preventDefault();
    label();
  });
  find("cancel").addEventListener("click", () => {
    clear();
    say("notice", "Cancelled.");
  });
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find("form").requestSubmit();
  });
  field.addEventListener("input", () => {
    clear();
    showCurl();
  });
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
