package accounts

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// A User is a row of users, with the user's roles.
type User struct {
	engagement.User
	N        int64
	Password string
	Identity *string
	// Person is who the account counts as.
	Person string
	// CodeKey is the sealed key of the second factor, or nil.
	CodeKey    []byte
	CodeStep   int64
	WrongCodes int
	// RolesByID is Roles by the engagement's ID.
	RolesByID map[string]engagement.Role
}

func (u User) Listing() (int64, engagement.User) { return u.N, u.User }

const selectUsers = `SELECT u.*, u.code_key IS NOT NULL AS second_factor, r.* FROM users u, LATERAL (
	SELECT jsonb_object_agg(e.name, r.role) AS roles, jsonb_object_agg(e.id, r.role) AS roles_by_id
	FROM user_roles r JOIN engagements e ON e.id = r.engagement_id WHERE r.user_id = u.id) r `

// AddUser stores an account.
func (tx Tx) AddUser(ctx context.Context, u *User) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO users (id, name, sign_in, password, person, role, disabled, created, created_by)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`, u.ID, u.Name, u.SignIn, u.Password, u.Person, u.Role, u.Disabled, u.Created, u.CreatedBy)
}

// SaveUser stores what can change about an account, but for its roles in engagements.
func (tx Tx) SaveUser(ctx context.Context, u *User) error {
	return pg.Exec(ctx, tx.conn, `UPDATE users SET password = $2, identity = $3, person = $4, role = $5, disabled = $6, signed_in = $7,
		code_key = $8, code_step = $9, wrong_codes = $10 WHERE id = $1`,
		u.ID, u.Password, u.Identity, u.Person, u.Role, u.Disabled, u.SignedIn, u.CodeKey, u.CodeStep, u.WrongCodes)
}

// LockUser reads an account, and keeps others from changing it until the commit.
func (tx Tx) LockUser(ctx context.Context, name string) (*User, error) {
	return pg.One[User](ctx, tx.conn, selectUsers+`WHERE u.name = $1 FOR NO KEY UPDATE OF u`, name)
}

// User reads an account by its ID.
func (q Queries) User(ctx context.Context, id string) (*User, error) {
	return pg.One[User](ctx, q.conn, selectUsers+`WHERE u.id = $1`, id)
}

// UserNamed reads an account by its name.
func (q Queries) UserNamed(ctx context.Context, name string) (*User, error) {
	return pg.One[User](ctx, q.conn, selectUsers+`WHERE u.name = $1`, name)
}

// UserWithIdentity reads the account that is bound to a provider's subject.
func (q Queries) UserWithIdentity(ctx context.Context, identity string) (*User, error) {
	return pg.One[User](ctx, q.conn, selectUsers+`WHERE u.identity = $1`, identity)
}

// Users lists the accounts. Those with so many wrong codes are locked out.
func (q Queries) Users(ctx context.Context, f engagement.TextFilter, wrongCodes int) (engagement.Page[engagement.User], error) {
	return pg.Page[User](ctx, q.conn, f.Paging, `SELECT *, wrong_codes >= $1 AS locked_out FROM (`+selectUsers+`) u
		WHERE `+pg.Holds("$2", "id, name, role, roles, created_by, CASE WHEN disabled THEN 'disabled' END"), wrongCodes, f.Text)
}

type member struct {
	engagement.Member
	N int64
}

func (m member) Listing() (int64, engagement.Member) { return m.N, m.Member }

// Members lists the accounts that have a role in an engagement, or on the whole server.
func (q Queries) Members(ctx context.Context, engagementID string, f engagement.TextFilter) (engagement.Page[engagement.Member], error) {
	return pg.Page[member](ctx, q.conn, f.Paging, `SELECT u.n, u.name, u.disabled, u.role AS server_role, coalesce(r.role, '') AS role
		FROM users u LEFT JOIN user_roles r ON r.user_id = u.id AND r.engagement_id = $1 WHERE (r.role IS NOT NULL OR u.role <> '')
		AND `+pg.Holds("$2", "u.name, u.role, r.role"), engagementID, f.Text)
}

// CountAdmins counts the accounts that are enabled, and admins of the whole server. Nobody
// else can count until the commit, so two admins cannot each leave it to the other.
func (tx Tx) CountAdmins(ctx context.Context) (int, error) {
	if err := tx.tx.Lock(ctx, "admins"); err != nil {
		return 0, err
	}
	return pg.Scalar[int](ctx, tx.conn, `SELECT count(*) FROM users WHERE role = 'admin' AND NOT disabled`)
}

// SetUserRole gives a user a role in an engagement. The empty role takes it away.
func (tx Tx) SetUserRole(ctx context.Context, userID, engagementID string, role engagement.Role) error {
	if role == "" {
		return pg.Exec(ctx, tx.conn, `DELETE FROM user_roles WHERE user_id = $1 AND engagement_id = $2`, userID, engagementID)
	}
	return pg.Exec(ctx, tx.conn, `INSERT INTO user_roles VALUES ($1, $2, $3) ON CONFLICT (user_id, engagement_id) DO UPDATE SET role = $3`, userID, engagementID, role)
}

// MergePerson makes all that counted as one person count as another.
func (tx Tx) MergePerson(ctx context.Context, old, into string) error {
	return pg.Exec(ctx, tx.conn, `WITH tokens AS (UPDATE tokens SET person = $2 WHERE person = $1),
		approvals AS (UPDATE approvals SET person = $2 WHERE person = $1 AND state = 'pending')
		UPDATE users SET person = $2 WHERE person = $1`, old, into)
}
