package api

import (
	"context"

	"engage/engagement"
)

// The parameters that many routes share.
type (
	named struct {
		Name string `path:"name" maxLength:"200" doc:"The engagement's name."`
	}
	identified struct {
		ID string `path:"id" maxLength:"64"`
	}
	namedWith[T any] struct {
		Name string `path:"name" maxLength:"200" doc:"The engagement's name."`
		Body T
	}
	identifiedWith[T any] struct {
		ID   string `path:"id" maxLength:"64"`
		Body T
	}
	paged struct {
		Name string `path:"name" maxLength:"200" doc:"The engagement's name."`
		engagement.Paging
	}
)

// list adds a route for one of an engagement's listings that has no filter.
func list[T any](r *router, rt route, read func(context.Context, engagement.Actor, string, engagement.Paging) (engagement.Page[T], error)) {
	answer(r, rt, func(ctx context.Context, a engagement.Actor, in *paged) (engagement.Page[T], error) {
		return read(ctx, a, in.Name, in.Paging)
	})
}

// search adds a route for one that has a text filter and no other.
func search[T any](r *router, rt route, read func(context.Context, engagement.Actor, string, engagement.TextFilter) (engagement.Page[T], error)) {
	answer(r, rt, func(ctx context.Context, a engagement.Actor, in *struct {
		Name string `path:"name" maxLength:"200" doc:"The engagement's name."`
		engagement.TextFilter
	}) (engagement.Page[T], error) {
		return read(ctx, a, in.Name, in.TextFilter)
	})
}

// These make a handler of a method that takes just what the request holds.

func byName[Out any](method func(context.Context, engagement.Actor, string) (Out, error)) handler[named, Out] {
	return func(ctx context.Context, a engagement.Actor, in *named) (Out, error) { return method(ctx, a, in.Name) }
}

func byID[Out any](method func(context.Context, engagement.Actor, string) (Out, error)) handler[identified, Out] {
	return func(ctx context.Context, a engagement.Actor, in *identified) (Out, error) {
		return method(ctx, a, in.ID)
	}
}

func byBody[In, Out any](method func(context.Context, engagement.Actor, In) (Out, error)) handler[struct{ Body In }, Out] {
	return func(ctx context.Context, a engagement.Actor, in *struct{ Body In }) (Out, error) {
		return method(ctx, a, in.Body)
	}
}

func byNameWith[In, Out any](method func(context.Context, engagement.Actor, string, In) (Out, error)) handler[namedWith[In], Out] {
	return func(ctx context.Context, a engagement.Actor, in *namedWith[In]) (Out, error) {
		return method(ctx, a, in.Name, in.Body)
	}
}

func byIDWith[In, Out any](method func(context.Context, engagement.Actor, string, In) (Out, error)) handler[identifiedWith[In], Out] {
	return func(ctx context.Context, a engagement.Actor, in *identifiedWith[In]) (Out, error) {
		return method(ctx, a, in.ID, in.Body)
	}
}

// onePage answers with a whole list, in an object that has room for more fields.
func onePage[T any](items []T, err error) (engagement.Page[T], error) {
	return engagement.Page[T]{Items: append([]T{}, items...)}, err
}
