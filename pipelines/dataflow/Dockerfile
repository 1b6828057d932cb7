# One image serves the Flex Template's launcher and the workers. Build it from the project's root.
ARG BEAM_VERSION=2.79.0
FROM gcr.io/dataflow-templates-base/python311-template-launcher-base AS launcher
FROM apache/beam_python3.11_sdk:${BEAM_VERSION}
ARG BEAM_VERSION

COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/
COPY pyproject.toml setup.py README.md /template/
COPY beam_markdown /template/beam_markdown
COPY pipelines/dataflow/backfill.py /template/
RUN pip install --no-cache-dir "/template[dataflow]" "apache-beam==${BEAM_VERSION}"

ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/backfill.py
