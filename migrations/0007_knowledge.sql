-- The embeddings of an article's sentences. Versions and projects that have the same article share its row.
CREATE TABLE article_embeddings (
    tenant int NOT NULL REFERENCES tenants ON DELETE CASCADE,
    -- A digest of the embedding model's name and the article's text.
    key bytea NOT NULL,
    vectors bytea NOT NULL,
    PRIMARY KEY (tenant, key)
);
