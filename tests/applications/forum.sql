-- In the manner of Django: an admin log, sessions, and times in milliseconds from a mobile client.
CREATE TABLE django_session (session_key VARCHAR(40) PRIMARY KEY, session_data LONGTEXT, expire_date DATETIME(6));
CREATE TABLE django_admin_log (id INT AUTO_INCREMENT PRIMARY KEY, action_time DATETIME(6) NOT NULL, message LONGTEXT);
CREATE TABLE forum_message (id CHAR(32) PRIMARY KEY, body LONGTEXT, modified BIGINT NOT NULL);
CREATE TABLE forum_event (id INT AUTO_INCREMENT PRIMARY KEY, status VARCHAR(9), created DATETIME(6) NOT NULL);
CREATE TABLE forum_thread (id INT PRIMARY KEY, modified INT NOT NULL COMMENT 'How often it was edited');
INSERT INTO django_session VALUES ('a secret', 'a secret', '2026-01-01');
INSERT INTO django_admin_log SELECT n, at, '[]' FROM numbers;
INSERT INTO forum_message SELECT LEFT(SHA2(n, 256), 32), 'Hi', UNIX_TIMESTAMP(at) * 1000 FROM numbers;
INSERT INTO forum_event SELECT n, 'planned', at FROM numbers;
INSERT INTO forum_thread SELECT n, n % 3 FROM numbers;

-- changes
INSERT INTO django_admin_log (action_time, message) VALUES (UTC_TIMESTAMP(6), '[{"added": {}}]');
UPDATE forum_message SET body = 'Hi 👋', modified = UNIX_TIMESTAMP() * 1000 ORDER BY modified LIMIT 2;
UPDATE forum_event SET status = 'over' WHERE id = 1;
UPDATE forum_thread SET modified = 1 WHERE id = 3;
