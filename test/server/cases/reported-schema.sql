CREATE TABLE club (id bigserial PRIMARY KEY, name varchar(80) NOT NULL, slug text UNIQUE);
CREATE TABLE rider (id serial PRIMARY KEY, club_id bigint REFERENCES club, email varchar(120), nick varchar(40), lang varchar(8), points integer NOT NULL DEFAULT 0, prefs jsonb, tags text[], bio text, joined timestamp, active boolean);
