# From the top of a clone: docker build --file docs/deploy/Dockerfile --tag hitl .
# CI does not build this image. The packaging test runs the first RUN below, outside Docker.

FROM python:3.11-slim AS build
ARG EXTRAS="[mcp,a2a,slack,sso]"
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY hitl hitl
COPY approvals approvals
COPY templates templates
COPY static static
RUN python3 -m venv /opt/hitl \
 && /opt/hitl/bin/pip wheel --no-deps --wheel-dir dist . \
 && /opt/hitl/bin/pip install --constraint constraints.txt "$(echo dist/*.whl)$EXTRAS"

FROM python:3.11-slim
RUN useradd --system --uid 900 hitl && install --directory --owner hitl --mode 700 /var/lib/hitl
COPY --from=build /opt/hitl /opt/hitl
ENV PATH=/opt/hitl/bin:$PATH HITL_DATA_DIR=/var/lib/hitl
USER hitl
VOLUME /var/lib/hitl
EXPOSE 8000
ENTRYPOINT ["hitl"]
CMD ["serve", "--host", "0.0.0.0"]
