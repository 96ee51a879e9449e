-- In the manner of MediaWiki: all text is binary, and times are 14 digits.
CREATE TABLE page (
    page_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, page_title VARBINARY(255) NOT NULL UNIQUE,
    page_touched BINARY(14) NOT NULL, page_random DOUBLE NOT NULL
) CHARSET binary;
CREATE TABLE revision (
    rev_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, rev_page INT UNSIGNED, rev_timestamp BINARY(14) NOT NULL
) CHARSET binary;
CREATE TABLE links (link_from INT UNSIGNED, link_title VARBINARY(255), PRIMARY KEY (link_from, link_title)) CHARSET binary;
CREATE TABLE redirect (rd_from INT UNSIGNED PRIMARY KEY, rd_title VARBINARY(255), KEY (rd_title)) CHARSET binary;
CREATE TABLE text (old_id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, old_text MEDIUMBLOB, old_packed BLOB) CHARSET binary;
INSERT INTO page SELECT n, CONCAT('Café_', n), DATE_FORMAT(at, '%Y%m%d%H%i%s'), 1 / n FROM numbers;
INSERT INTO revision SELECT n, n, DATE_FORMAT(at, '%Y%m%d%H%i%s') FROM numbers;
INSERT INTO links VALUES (1, 'Café_2'), (1, 'café_2');
INSERT INTO text VALUES (1, '== Überblick ==', COMPRESS('packed'));

-- changes
UPDATE page SET page_title = '喫茶店', page_touched = DATE_FORMAT(UTC_TIMESTAMP(), '%Y%m%d%H%i%s') WHERE page_id = 2;
INSERT INTO revision (rev_page, rev_timestamp) VALUES (2, DATE_FORMAT(UTC_TIMESTAMP(), '%Y%m%d%H%i%s'));
UPDATE links SET link_title = '喫茶店' WHERE link_title = 'Café_2';
INSERT INTO redirect VALUES (3, '喫茶店');
INSERT INTO text VALUES (2, REPEAT('語', 30000), NULL);
