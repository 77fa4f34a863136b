// Shows an action's files, on the desk and in the admin. None is fetched until it is nearly in view.

const nearing = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearing.unobserve(target);
      target.show();
    }
  },
  { rootMargin: "600px", scrollMargin: "600px" },
);

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

class Preview extends HTMLElement {
  connectedCallback() {
    nearing.observe(this);
  }

  disconnectedCallback() {
    nearing.unobserve(this);
  }
}

class FilePreview extends Preview {
  async show() {
    try {
      // A redirect would lead to the sign-in page.
      const reply = await fetch(this.dataset.url, { redirect: "error" });
      if (!reply.ok) return this.fail(`The server did not give this file (${reply.status}).`);
      this.innerHTML = await reply.text();
    } catch {
      return this.fail("This file could not be loaded.");
    }
    this.querySelector("img")?.addEventListener("error", () => this.fail("This image could not be drawn."));
  }

  fail(message) {
    const retry = element("button", { type: "button", textContent: "Try again", onclick: () => this.show() });
    const warning = element("p", { className: "file-warning" });
    warning.append(message, " ", retry);
    this.replaceChildren(warning);
  }
}

class PdfPreview extends Preview {
  show() {
    // A phone would download it unasked, or draw the first page as if it were all. It keeps the link.
    if (!navigator.pdfViewerEnabled || matchMedia("(pointer: coarse), (max-width: 600px)").matches) return;
    const src = `${this.dataset.url}#navpanes=0&view=FitH`;
    const frame = element("iframe", { src, title: this.dataset.title, inert: true });
    this.addEventListener("pointermove", () => (frame.inert = false));
    this.replaceChildren(frame);
  }
}

// The viewer's dialog about a damaged or locked PDF takes the keys. Unless it was pointed at, it gives them back.
let focused = document.body;
document.addEventListener("focusin", (event) => (focused = event.target));
addEventListener("blur", () =>
  setTimeout(() => {
    if (!document.activeElement.matches("pdf-preview iframe[inert]")) return;
    document.activeElement.blur();
    focused.focus({ preventScroll: true });
  }),
);

// A PDF can make its whole page an invisible link, which Chromium follows in this tab. So the browser asks first.
addEventListener("beforeunload", (event) => {
  if (document.activeElement.matches("pdf-preview iframe")) event.preventDefault();
});

customElements.define("file-preview", FilePreview);
customElements.define("pdf-preview", PdfPreview);
