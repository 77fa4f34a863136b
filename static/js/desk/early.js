// Runs before the page is drawn. A word begun before the desk's modules load must not end as a shortcut.

addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if ([...key].length === 1 && !ctrlKey && !metaKey) document.documentElement.toggleAttribute("data-typed-early", true);
});
