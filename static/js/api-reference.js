const root = new URL("..", location).href.replace(/\/$/, "");

// The document names HITL_BASE_URL. This page may be open under another name, and may call only its own origin.
fetch(`${root}/v1/openapi.json`)
  .then((response) => response.json())
  .then((document) =>
    SwaggerUIBundle({
      dom_id: "#reference",
      spec: { ...document, servers: [{ url: root }] },
      deepLinking: true,
      validatorUrl: null,
    }),
  );
