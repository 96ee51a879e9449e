-- In the manner of WordPress: zero dates, long posts, and modification times that only the application sets.
SET sql_mode = '';
CREATE TABLE wp_posts (
    ID BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, post_title TEXT NOT NULL, post_content LONGTEXT NOT NULL,
    post_password VARCHAR(255) NOT NULL DEFAULT '',
    post_modified DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00',
    post_modified_gmt DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00'
);
CREATE TABLE wp_options (
    option_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, option_name VARCHAR(191) UNIQUE, option_value LONGTEXT
);
CREATE TABLE wp_users (ID BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, user_email VARCHAR(100), user_pass VARCHAR(255));
INSERT INTO wp_posts SELECT n, CONCAT('Post ', n), 'Hello', '', at + INTERVAL 2 HOUR, at FROM numbers;
INSERT INTO wp_posts (post_title, post_content) VALUES ('A draft', '');
INSERT INTO wp_options VALUES (1, 'home', 'https://example.com'), (2, 'cron', 'a:0:{}');
INSERT INTO wp_users VALUES (1, 'ann@example.com', 'a secret');

-- changes
UPDATE wp_posts SET post_content = REPEAT('Grüße ', 12000), post_modified_gmt = UTC_TIMESTAMP() WHERE ID = 7;
UPDATE wp_posts SET post_content = 'Still a draft' WHERE post_title = 'A draft';
DELETE FROM wp_options WHERE option_id = 2;
