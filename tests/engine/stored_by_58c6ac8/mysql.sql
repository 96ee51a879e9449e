-- The sources, when the batches were staged.

CREATE DATABASE stored_v7 CHARACTER SET utf8mb4;
USE stored_v7;

CREATE TABLE orders (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO orders VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE TABLE events (id INT, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO events VALUES
    (3, 'v3', 'note 3', '2026-01-03 12:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE TABLE countries (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO countries VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE TABLE clicks (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO clicks VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'v3', 'note 3', '2026-01-03 12:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE TABLE payments (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO payments VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE TABLE people (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO people VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE TABLE log_a (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO log_a VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE TABLE log_b (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME, api_token VARCHAR(20) DEFAULT 'held back');
INSERT INTO log_b VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', 'held back'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', 'held back'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', 'held back'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', 'held back'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', 'held back'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00', 'held back');

CREATE DATABASE stored_v7_a CHARACTER SET utf8mb4;
USE stored_v7_a;

CREATE TABLE carts (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO carts VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE TABLE visits (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO visits VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE DATABASE stored_v7_b CHARACTER SET utf8mb4;
USE stored_v7_b;

CREATE TABLE carts (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO carts VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');

CREATE TABLE visits (id INT PRIMARY KEY, v VARCHAR(20), note VARCHAR(20), upd DATETIME);
INSERT INTO visits VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00'),
    (3, 'second', 'note 3', '2026-01-06 13:00:00'),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00'),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00'),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00'),
    (7, 'v7', 'note 7', '2026-01-07 12:00:00');
