SwaggerUIBundle({
  dom_id: "#reference",
  url: location.pathname.replace(/docs\/?$/, "openapi.json"),
  deepLinking: true,
  validatorUrl: null,
});
