-- The comments inside each statement are kept in the file, where `.schema` shows them.

CREATE TABLE resource (
    id INTEGER PRIMARY KEY,
    host TEXT NOT NULL UNIQUE
);

CREATE TABLE user (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE dataset (
    id INTEGER PRIMARY KEY,
    checksum TEXT NOT NULL UNIQUE, -- BLAKE3 of the whole file
    bytes INTEGER NOT NULL
);

CREATE TABLE attribute (
    dataset INTEGER NOT NULL REFERENCES dataset,
    name TEXT NOT NULL, -- of a global attribute that is text
    value TEXT NOT NULL,
    PRIMARY KEY (dataset, name)
);

CREATE TABLE variable (
    dataset INTEGER NOT NULL REFERENCES dataset,
    name TEXT NOT NULL,
    standard_name TEXT COLLATE NOCASE, -- only the name is kept if Couplet cannot read it
    long_name TEXT,
    units TEXT,
    dtype TEXT,
    grid TEXT, -- in words
    shape TEXT, -- of one level, as in 360x180
    columns TEXT, -- the fingerprint of one level's cells
    records INTEGER,
    calendar TEXT, -- this and the rest are NULL if the records have no dates
    first TEXT, -- the dates of the first and the last record
    last TEXT,
    since TEXT, -- the same, widened by their bounds
    until TEXT,
    step REAL, -- the most seconds between two records, if there are two
    PRIMARY KEY (dataset, name)
);
CREATE INDEX variable_by_name ON variable (name);
CREATE INDEX variable_by_standard_name ON variable (standard_name);

CREATE TABLE copy (
    id INTEGER PRIMARY KEY,
    dataset INTEGER NOT NULL REFERENCES dataset,
    path TEXT NOT NULL, -- absolute, without symbolic links
    resource INTEGER NOT NULL REFERENCES resource,
    user INTEGER NOT NULL REFERENCES user,
    stamp TEXT, -- size, inode and times at which the file had the checksum
    UNIQUE (path, resource)
);
CREATE INDEX copy_by_dataset ON copy (dataset);

CREATE TABLE method (
    id INTEGER PRIMARY KEY,
    command TEXT NOT NULL, -- the words after `couplet`, as a JSON array
    folder TEXT NOT NULL,
    version TEXT NOT NULL, -- of Couplet
    run TEXT, -- the name of a run
    experiment TEXT, -- the text of its experiment file, without the values under `env`
    finished TEXT NOT NULL, -- UTC
    resource INTEGER NOT NULL REFERENCES resource,
    user INTEGER NOT NULL REFERENCES user
);

CREATE TABLE link (
    method INTEGER NOT NULL REFERENCES method,
    role TEXT NOT NULL CHECK (role IN ('input', 'output')),
    dataset INTEGER NOT NULL REFERENCES dataset,
    path TEXT NOT NULL, -- where it was then
    UNIQUE (method, role, path)
);
CREATE INDEX link_by_dataset ON link (dataset, role);
