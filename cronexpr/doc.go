// Package cronexpr reads cron expressions in the dialects of Unix cron, Spring and
// Quartz, finds their fires, and explains, checks and translates them.
//
//	s, err := cronexpr.Parse("0 15 10 ? * FRI#3", cronexpr.Auto)
//	if err != nil { ... }
//	s.Describe()       // At 10:15 on the third Friday of every month
//	s.Next(time.Now()) // in the location of its argument
//
// # Dialects
//
//	dialect  fields                        Sunday  both day fields restricted
//	Unix     minute hour day month weekday 0 or 7  either matches; both if one starts with *
//	Spring   second, then those five       0 or 7  both must match
//	Quartz   as Spring, and optional year  1       rejected
//
// # Syntax
//
// Every dialect accepts the same terms, alone or in lists separated by commas:
//
//	n, a-b      a value or a range; a range may wrap, as in 23-7 or FRI-MON
//	*, ?        any value; ? only in the day fields
//	*/s, a-b/s  every sth value; /s is */s, and n/s runs from n to the end
//	L, L-n      the last day of the month, or n days before it
//	nW          the Monday-to-Friday day nearest the nth, within the month; also LW and L-nW
//	nL, n#k     the last, or the kth, weekday n of the month
//	nC          the first day on or after n that a Calendar allows
//
// Months and weekdays have short and full names, in any case. The macros are
// @yearly, @annually, @monthly, @weekly, @daily, @midnight and @hourly. Full-width
// characters, no-break spaces and dashes read as their ASCII forms. No part of an
// expression is ignored: invalid text is a [SyntaxError].
//
// # Time
//
// A [Schedule] works in the location of the time it is given, to the second, from the
// year 1 to the year 1,000,000. There is no search horizon within those: a zero time
// from [Schedule.Next] means never. [Schedule.Wildcard] gives the rules for daylight saving.
package cronexpr
