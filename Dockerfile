# Any Debian image with Python 3.11 or later, its headers and venv.
ARG BASE_IMAGE=python:3.11-slim


# Sets apart what Cython compiles, so that a change to the rest compiles nothing again. That includes each
# Python module that has a .pxd file beside it.
FROM ${BASE_IMAGE} AS sources
COPY . /python
RUN cd /python \
 && install -D setup.py /cython/setup.py \
 && grep '^Cython=' constraints.txt > /cython/constraints.txt \
 && for types in $(find . -name '*.pxd'); do \
      if [ -e "${types%pxd}py" ]; then cp --parents "${types%pxd}py" /cython; fi; \
    done \
 && find . \( -name '*.pyx' -o -name '*.pxd' -o -name '*.h' \) -exec cp --parents {} /cython \; -delete


FROM ${BASE_IMAGE} AS build
ENV PATH=/tools/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN apt-get update \
 && apt-get install --yes --no-install-recommends gcc libc6-dev \
 && python3 -m venv /tools

COPY --from=sources /cython /cython
RUN cd /cython \
 && pip install --constraint constraints.txt Cython 'setuptools>=77' \
 && SESHAT_REQUIRE_COMPILED=1 python setup.py build_ext --build-lib /compiled

ARG EXTRAS=all
COPY --from=sources /python /python
RUN cd /python \
 && pip wheel --no-deps --no-build-isolation --wheel-dir /dist . \
 && python -m venv --without-pip /opt/seshat \
 && pip --python /opt/seshat/bin/python install --constraint constraints.txt "$(ls /dist/*.whl)[${EXTRAS}]" \
 && cp -r /compiled/seshat /opt/seshat/lib/python3*/site-packages


FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data seshat \
 && install --directory --owner seshat --group seshat --mode 700 /data
COPY --from=build /opt/seshat /opt/seshat
ENV PATH=/opt/seshat/bin:$PATH SESHAT_LISTEN=0.0.0.0:7374
USER 10001:10001
WORKDIR /data

# The broker would fall back on plain Python, and be many times slower.
RUN python -c "import seshat.filters.framing.fast_path, seshat.filters.index.compiled.matcher; \
from seshat.filters.scan import SCANNER; assert SCANNER == 'compiled'"

# A live broker hangs up on a caller who has nothing to say. That takes no token and no certificate.
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["python", "-ISc", "import os, socket; \
call = socket.create_connection(('localhost', os.environ['SESHAT_LISTEN'].split(':')[-1]), 4); \
call.shutdown(socket.SHUT_WR); call.recv(1)"]

EXPOSE 7374 7375
ENTRYPOINT ["seshat-broker"]
CMD ["serve"]
