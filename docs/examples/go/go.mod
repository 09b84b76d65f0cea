module checkout

go 1.19

require (
	github.com/google/uuid v1.3.0
	github.com/jackc/pgx/v4 v4.18.3
)
