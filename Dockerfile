FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/clusterbook \
    && /opt/clusterbook/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[granian]'

FROM python:3.13-slim
COPY --from=build /opt/clusterbook /opt/clusterbook
RUN useradd --system --uid 10001 --create-home clusterbook && install -d -o clusterbook -m 700 /data
ENV PATH=/opt/clusterbook/bin:$PATH CLUSTERBOOK_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8422
ENTRYPOINT ["clusterbook"]
CMD ["serve", "--host", "0.0.0.0", "--engine", "granian"]
