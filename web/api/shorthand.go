package api

import (
	"strings"

	"github.com/labstack/echo/v4"
)

// expandIDs puts whole IDs in place of their beginnings and of VMs' names, in the path and in filters.
func (r *router) expandIDs(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) (err error) {
		if c.Path() == documentPath {
			return next(c)
		}
		ctx, values := c.Request().Context(), c.ParamValues()
		actor := callerOf(ctx).actor
		expand := func(short string, isVM bool) (string, error) {
			if isVM {
				return r.server.ExpandVM(ctx, actor, c.Param("name"), short)
			}
			return r.server.ExpandID(ctx, actor, short)
		}
		for i, name := range c.ParamNames() {
			if name != "id" {
				continue
			}
			if values[i], err = expand(values[i], strings.HasPrefix(c.Path(), "/v1/vms/") || strings.HasPrefix(c.Path(), "/v1/nodes/")); err != nil {
				return err
			}
			c.SetParamValues(values...)
		}
		query := c.Request().URL.Query()
		for _, key := range []string{"vm", "run"} {
			short := query.Get(key)
			whole, err := expand(short, key == "vm")
			if err != nil {
				return err
			}
			if whole != short {
				query.Set(key, whole)
				c.Request().URL.RawQuery = query.Encode()
			}
		}
		return next(c)
	}
}
