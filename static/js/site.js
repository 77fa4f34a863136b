// What every page needs: the reader's time zone, and menus that close.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `hitl_zone=${zone}; path=${document.body.dataset.root}; max-age=31536000; samesite=lax`;

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (menu !== except) menu.open = false;
  }
}

document.addEventListener("click", (event) => closeMenus(event.target.closest("details.menu")));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.target.closest("details.menu[open]")?.querySelector("summary").focus();
  closeMenus();
});
