FROM rust:1.95-bookworm AS model
ARG HF_ENDPOINT=https://huggingface.co
WORKDIR /model
# The revisions and sums are those in crates/baton/src/embeddings.rs.
# Some mirrors serve only the branch.
RUN get() { curl -fsSL --retry 3 --create-dirs -o "$2/$3" "$HF_ENDPOINT/$1/$3"; } \
 && fetch() { get "$@" || get "${1%/*}/main" "$2" "$3"; } \
 && english=Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9 \
 && multilingual=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2/resolve/e8f8c211226b894fcb81acc59f3b34ba3efd5f42 \
 && fetch $english . onnx/model_quantized.onnx \
 && fetch $english . tokenizer.json \
 && fetch $multilingual multilingual onnx/model_quint8_avx2.onnx \
 && fetch $multilingual multilingual tokenizer.json \
 && printf '%s  %s\n' \
        afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1 onnx/model_quantized.onnx \
        da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0 tokenizer.json \
        98a01d88b7de996cdea58c32ca71208c09968d143798814b2ea09d3439dc334f multilingual/onnx/model_quint8_avx2.onnx \
        2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8 multilingual/tokenizer.json \
    | sha256sum --check --strict \
 && chmod -R a+rX .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked -p baton && cp target/release/baton /baton

# glibc, libgcc and CA certificates, with no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=model /model /usr/share/baton/embeddings
COPY --from=build /baton /usr/local/bin/baton
COPY LICENSE /usr/share/baton/
ENV BATON_EMBEDDINGS=/usr/share/baton/embeddings
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["baton"]
CMD ["serve"]
