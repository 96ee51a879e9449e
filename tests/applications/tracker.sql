-- In the manner of Rails: updated_at without ON UPDATE, an audit table, binary UUIDs and a join table with no key.
CREATE TABLE accounts (id BINARY(16) PRIMARY KEY, settings JSON, encrypted_password VARCHAR(60), updated_at DATETIME(6));
CREATE TABLE tickets (
    id BIGINT AUTO_INCREMENT PRIMARY KEY, account_id BINARY(16), title VARCHAR(255), screenshot_updated_at DATETIME,
    created_at DATETIME(6) NOT NULL, updated_at DATETIME(6) NOT NULL, KEY (account_id)
);
CREATE TABLE versions (id BIGINT AUTO_INCREMENT PRIMARY KEY, item_id BIGINT, object LONGTEXT, created_at DATETIME(6));
CREATE TABLE labels_tickets (label_id BIGINT, ticket_id BIGINT);
INSERT INTO accounts VALUES (X'9F00AA11', '{"seats": 3}', 'a secret', '2026-01-01');
INSERT INTO tickets SELECT n, X'9F00AA11', CONCAT('Ticket ', n), NULL, at, at FROM numbers;
INSERT INTO versions SELECT n, n, 'title: old', at FROM numbers;
INSERT INTO labels_tickets VALUES (1, 1), (1, 1), (2, 1);

-- changes
UPDATE tickets SET title = 'Solved', updated_at = UTC_TIMESTAMP(6) WHERE id = 3;
INSERT INTO versions (item_id, object, created_at) VALUES (3, 'title: Ticket 3', UTC_TIMESTAMP(6));
DELETE FROM labels_tickets LIMIT 1;
