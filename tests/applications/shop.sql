-- In the manner of Magento: ON UPDATE timestamps, attributes in rows of their own, cascades and card data.
CREATE TABLE product (
    entity_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY COMMENT 'Entity ID', sku VARCHAR(64) COMMENT 'SKU',
    updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP
) COMMENT 'Products';
CREATE TABLE product_text (
    value_id INT AUTO_INCREMENT PRIMARY KEY, entity_id INT UNSIGNED NOT NULL, value MEDIUMTEXT,
    FOREIGN KEY (entity_id) REFERENCES product (entity_id) ON DELETE CASCADE
);
CREATE TABLE payment (entity_id INT UNSIGNED PRIMARY KEY, amount DECIMAL(20, 4), cc_number_enc VARCHAR(128));
INSERT INTO product SELECT n, CONCAT('SKU-', n), at FROM numbers;
INSERT INTO product_text VALUES (1, 1, 'Blue'), (2, 2, 'Red');
INSERT INTO payment VALUES (1, 19.99, 'a secret');

-- changes
UPDATE product SET sku = 'SKU-NEW' WHERE entity_id = 1;
UPDATE product_text SET value = 'Green' WHERE value_id = 2;
ALTER TABLE payment ADD refund_token VARCHAR(64) DEFAULT 'a secret';
