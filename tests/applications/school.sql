-- In the manner of Moodle: times are seconds since 1970, and 0 until a row is first changed.
CREATE TABLE mdl_grades (
    id BIGINT AUTO_INCREMENT PRIMARY KEY, grade DECIMAL(10, 5), feedback LONGTEXT,
    timecreated BIGINT NOT NULL DEFAULT 0, timemodified BIGINT NOT NULL DEFAULT 0
) COMMENT 'One grade of one student';
CREATE TABLE mdl_logstore_standard_log (id BIGINT AUTO_INCREMENT PRIMARY KEY, ip VARCHAR(45), timecreated BIGINT NOT NULL);
CREATE TABLE mdl_course (id BIGINT AUTO_INCREMENT PRIMARY KEY, fullname VARCHAR(254), timemodified BIGINT NOT NULL);
INSERT INTO mdl_grades SELECT n, n / 100, NULL, UNIX_TIMESTAMP(at), IF(n % 2, UNIX_TIMESTAMP(at), 0) FROM numbers;
INSERT INTO mdl_logstore_standard_log SELECT n, '192.0.2.1', UNIX_TIMESTAMP(at) FROM numbers;
INSERT INTO mdl_course VALUES (1, 'Algebra', 0), (2, 'Latin', 0);

-- changes
UPDATE mdl_grades SET grade = 99.5, timemodified = UNIX_TIMESTAMP() WHERE id = 2;
INSERT INTO mdl_grades (grade, timecreated) VALUES (1, UNIX_TIMESTAMP());
INSERT INTO mdl_logstore_standard_log (timecreated) VALUES (UNIX_TIMESTAMP());
DELETE FROM mdl_course WHERE id = 2;
