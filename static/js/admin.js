// A browser offers its clipboard only on https and loopback. Elsewhere the button stays hidden.
for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  });
}

// On a phone a list has no heading row, so each cell carries its column's name.
const headings = [...document.querySelectorAll("#result_list thead th")].map((th) => th.textContent.trim());
for (const cell of document.querySelectorAll("#result_list tbody td:not(.action-checkbox)")) {
  cell.dataset.label = headings[cell.cellIndex];
}

document.addEventListener("submit", (event) => {
  // A browser sends a half-typed date as none at all, which would make a key that never expires.
  const halfTyped = [...event.target.elements].find((one) => one.validity?.badInput);
  halfTyped?.reportValidity();
  if (halfTyped) event.preventDefault();
});

// Django's list filter labels these icons, and ARIA allows that only on an element with a role.
addEventListener("load", () => {
  for (const icon of document.querySelectorAll(".search-label-icon")) icon.role = "img";
});
