"use strict";
const $ = (id) => document.getElementById(id);
const model = JSON.parse($("model").textContent);
const fullNames = new Map(model.classes);
const percent = (share) => (share < 0.005 ? "under 1%" : share > 0.995 ? "over 99%" : `${Math.round(100 * share)}%`);

// Text is only ever appended as text, since file and class names come from users.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const paragraph = (className, ...children) => element("p", { className }, ...children);

function probabilities(row) {
  const likeliestFirst = [...fullNames.keys()].sort((a, b) => row[`p_${b}`] - row[`p_${a}`]);
  const rows = likeliestFirst.map((name) => {
    const value = row[`p_${name}`];
    const cells = [element("meter", { value }), percent(value)].map((cell) => element("td", {}, cell));
    return element("tr", {}, element("th", {}, fullNames.get(name)), ...cells);
  });
  const why = "The answer is the class that is likeliest for how common it is, so that rare ones are found.";
  return [element("table", {}, ...rows), ...(likeliestFirst[0] === row.predicted ? [] : [paragraph("note", why)])];
}

function malignancy(row) {
  if (!("malignancy" in row)) return [];
  const call = row.above_threshold ? "Could be malignant" : "Below the threshold for malignancy";
  const why = row.note ? `Here ${row.note}.` : `The threshold was set to find ${percent(model.sensitivity)} of cancers.`;
  const verdict = element("b", { className: row.above_threshold ? "bad" : "" }, `${call}: ${percent(row.malignancy)}.`);
  return [paragraph("malignancy", verdict, ` ${why}`)];
}

function answer(row) {
  if (row.predicted === null) return [paragraph("warning", `No answer. This photo is ${row.flag}. Please take another.`)];
  const map = "The photo, and in yellow where the model looked";
  return [
    ...(row.flag ? [paragraph("warning", `Trust this answer less: ${row.flag}.`)] : []),
    paragraph("answer", "Answer: ", element("b", {}, fullNames.get(row.predicted))),
    ...malignancy(row),
    ...probabilities(row),
    ...(row.gradcam ? [element("img", { src: row.gradcam, alt: map }), paragraph("note", `${map}.`)] : []),
  ];
}

async function ask(file) {
  if (file.size > model.most_bytes) return [paragraph("warning", "This file is too large.")];
  const body = new FormData($("facts"));
  body.append("files", file);
  try {
    const response = await fetch("predict?gradcam=true", { method: "POST", body });
    const result = await response.json();
    return response.ok ? answer(result[0]) : [paragraph("warning", `No answer. ${result.detail}`)];
  } catch {
    return [paragraph("warning", "No answer. The server could not be reached.")];
  }
}

async function show(files) {
  const cards = files.map((file) => element("article", {}, element("h3", {}, file.name), paragraph("note", "Waiting…")));
  $("answers").prepend(...cards);
  for (const [number, file] of files.entries()) cards[number].lastChild.replaceWith(...(await ask(file)));
}

$("files").onchange = () => {
  show([...$("files").files]);
  $("files").value = "";
};
// On the whole window, or a near miss would open the photo in place of the page.
addEventListener("dragover", (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
});
addEventListener("dragleave", () => $("drop").classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  show([...event.dataTransfer.files]);
});
