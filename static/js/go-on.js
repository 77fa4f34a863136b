// A long job is done in parts. The page that follows one part asks for the next.
document.querySelector("form[data-goes-on]")?.requestSubmit();
