-- Takes the parser, planner, virtual machine, b-trees and pager through their paces.
PRAGMA cache_size = 40;
PRAGMA foreign_keys = ON;

CREATE TABLE customer(
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE COLLATE NOCASE,
  region TEXT,
  profile TEXT CHECK (json_valid(profile)),
  initial TEXT AS (upper(substr(name, 1, 1)))
);
CREATE TABLE sale(
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  customer INTEGER REFERENCES customer ON DELETE CASCADE,
  day TEXT,
  cents INTEGER,
  note BLOB
);
CREATE TABLE balance(customer INTEGER PRIMARY KEY, cents INTEGER) STRICT, WITHOUT ROWID;
CREATE INDEX sale_by_customer ON sale(customer, day DESC);
CREATE TRIGGER book AFTER INSERT ON sale BEGIN
  INSERT INTO balance VALUES (new.customer, new.cents)
    ON CONFLICT DO UPDATE SET cents = cents + excluded.cents;
END;
CREATE VIEW dice AS
  WITH RECURSIVE roll(i, r) AS (
    VALUES (1, 42) UNION ALL SELECT i + 1, r * 48271 % 2147483647 FROM roll WHERE i < 40000
  ) SELECT * FROM roll;

BEGIN;
INSERT INTO customer
  SELECT i, printf('%s%x-%d', char(97 + r % 26), r, i),
    CASE r % 5 WHEN 0 THEN 'north' WHEN 1 THEN 'south' WHEN 2 THEN 'east' WHEN 3 THEN 'west' END,
    json_object('age', 18 + r % 60, 'tags', json_array(r % 3, r % 7, 'x'))
  FROM dice WHERE i <= 2000;
INSERT INTO sale(customer, day, cents, note)
  SELECT 1 + r % 2000, date('2020-01-01', '+' || (r / 7 % 1500) || ' days'), r / 11 % 50000 - 999,
    iif(i % 500 = 0, zeroblob(9000), CAST(hex(r) AS BLOB))
  FROM dice;
COMMIT;
CREATE INDEX large_sale ON sale(cents / 100) WHERE cents > 40000;
ANALYZE;

SELECT region, count(*), sum(cents), round(avg(cents), 3), min(day), max(length(note))
  FROM customer JOIN sale ON customer = customer.id GROUP BY region ORDER BY region NULLS LAST;
SELECT strftime('%Y-%m', day) AS month, count(DISTINCT customer), total(cents) FILTER (WHERE cents < 0)
  FROM sale GROUP BY month HAVING count(*) > 700;
SELECT name, cents, rank() OVER richest, lag(cents) OVER richest, ntile(7) OVER richest,
    sum(cents) OVER (richest ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)
  FROM customer JOIN balance ON customer = id
  WINDOW richest AS (PARTITION BY region ORDER BY cents DESC, id) ORDER BY 3, 1 LIMIT 60;
SELECT initial, count(*), group_concat(id, ',' ORDER BY id DESC) FROM customer
  WHERE (name LIKE '%a_c%' OR name GLOB '[p-t]*7') AND profile ->> 'age' BETWEEN 30 AND 40
    AND EXISTS (SELECT 1 FROM sale WHERE customer = customer.id AND cents > 48000)
  GROUP BY initial;
SELECT value, count(*) FROM customer, json_each(profile, '$.tags') GROUP BY value;
SELECT customer FROM sale WHERE cents > 40000 AND cents / 100 = 444
  INTERSECT SELECT id FROM customer WHERE region IN ('north', 'west')
  EXCEPT SELECT customer FROM balance WHERE cents % 2 UNION SELECT -1 ORDER BY 1;
SELECT count(*), count(a.id), count(b.id)
  FROM (SELECT * FROM customer WHERE id % 3 = 0) a
  FULL JOIN (SELECT * FROM customer WHERE id % 5 = 0) b USING (name);
EXPLAIN QUERY PLAN SELECT * FROM sale JOIN customer ON customer = customer.id WHERE name = 'x';
EXPLAIN SELECT day, max(cents) FROM sale WHERE customer IN (1, 2) GROUP BY day;
SELECT 9223372036854775807 + 1, -7 / 2, -7 % 3, 1 << 63, 1 / 0, CAST('12.5e1x' AS REAL),
  quote(x'00ff'), format('%,d %10.4e %-6s|%q', 1234567, 0.000123, 'ab', 'it''s'),
  replace(trim('  héllo '), 'l', 'LL'), unicode('€'), julianday('2000-02-29 12:00'),
  json_patch('{"a":[1,2],"b":3}', '{"b":null,"c":{"d":1.5}}'), hex(jsonb('[1,"two",null]'));

SAVEPOINT trial;
DELETE FROM customer WHERE id % 2 = 0;
SELECT count(*), sum(cents) FROM sale;
ROLLBACK TO trial;
RELEASE trial;
UPDATE sale SET cents = cents * 2, note = NULL FROM customer
  WHERE customer = customer.id AND region = 'east';
DELETE FROM sale WHERE id % 4001 = 0 RETURNING id, day, cents;
ALTER TABLE sale RENAME COLUMN cents TO amount;
ALTER TABLE sale DROP COLUMN note;
VACUUM;
SELECT count(*), sum(amount) FROM sale;
SELECT sql FROM sqlite_schema ORDER BY name;
PRAGMA integrity_check;
PRAGMA page_count;
