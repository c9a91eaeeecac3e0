-- A store of schema version 1, with one failed run. It never changes.
CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  request TEXT UNIQUE,
  created INTEGER NOT NULL,
  run BLOB NOT NULL);
CREATE INDEX runs_by_time ON runs (created);
CREATE TABLE jobs (
  run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
  owner INTEGER NOT NULL,
  running INTEGER NOT NULL DEFAULT 0,
  cancelled INTEGER NOT NULL DEFAULT 0,
  exclusive INTEGER NOT NULL,
  needs_secrets INTEGER NOT NULL,
  spec BLOB NOT NULL);
CREATE TABLE tags (
  tag TEXT NOT NULL,
  run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  PRIMARY KEY (tag, run_id)) WITHOUT ROWID;
CREATE INDEX tags_by_run ON tags (run_id);
CREATE TABLE events (
  run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  number INTEGER NOT NULL,
  event BLOB NOT NULL,
  PRIMARY KEY (run_id, number));
CREATE TABLE findings (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  fingerprint TEXT NOT NULL UNIQUE,
  first_run INTEGER NOT NULL,
  first_time INTEGER NOT NULL,
  last_run INTEGER NOT NULL,
  last_time INTEGER NOT NULL,
  run_count INTEGER NOT NULL);
CREATE TABLE sightings (
  run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,
  fingerprint TEXT NOT NULL,
  finding BLOB NOT NULL,
  PRIMARY KEY (run_id, position));
CREATE INDEX sightings_by_fingerprint ON sightings (fingerprint, run_id);
CREATE TABLE artifacts (
  run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  name TEXT NOT NULL,
  content BLOB NOT NULL,
  PRIMARY KEY (run_id, name));
INSERT INTO runs VALUES (1, NULL, 1, x'0a0672756e732f3110031802282a42061a0261614801a201020801');
INSERT INTO findings VALUES (1, 'aa', 1, 1, 1, 1, 1);
INSERT INTO sightings VALUES (1, 0, 'aa', x'1a0261612a0953454c45435420313b4801');
PRAGMA user_version = 1;
