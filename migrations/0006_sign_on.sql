-- A tenant's OpenID Connect settings, sealed whole. It has at most one row.
CREATE TABLE identity_providers (
    LIKE secrets INCLUDING ALL,
    FOREIGN KEY (tenant) REFERENCES tenants ON DELETE CASCADE,
    FOREIGN KEY (master_key) REFERENCES master_keys
);

-- A session stands for a key, or for a person whom the provider has signed in.
ALTER TABLE console_sessions
    ALTER api_key DROP NOT NULL,
    ADD person uuid,
    ADD name text,
    ADD role text,
    -- The `updated_at` of the settings that gave the role. The session ends when they change.
    ADD provider_updated_at timestamptz,
    ADD CHECK ((api_key IS NULL) = (person IS NOT NULL)),
    ADD FOREIGN KEY (tenant) REFERENCES tenants ON DELETE CASCADE;

-- These entries name the actors of all the others, even after a key is revoked.
CREATE INDEX audit_names ON audit (tenant, subject, id) WHERE action IN ('key.created', 'person.signed_in');
