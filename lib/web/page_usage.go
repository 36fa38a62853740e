package web

// This file loads the data of templates/usage.html, and lays out its stacked bar chart.

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"convoy/lib/record"
	"convoy/lib/transcript"
)

const (
	defaultUsageDays  = 14
	maxUsageDays      = 366
	seriesColorCount  = 6 // the classes series-0 to series-5 in assets/pages.css
	gridIntervalCount = 4
)

// A usageMeasure is a quantity that the chart can show.
type usageMeasure struct {
	name        string
	getValue    func(record.Usage) float64
	formatValue func(float64) string
}

var (
	tokenMeasure = usageMeasure{
		name:        "tokens",
		getValue:    func(usage record.Usage) float64 { return float64(usage.TotalTokens()) },
		formatValue: func(value float64) string { return transcript.FormatTokens(int64(value)) },
	}
	costMeasure = usageMeasure{
		name:        "cost",
		getValue:    func(usage record.Usage) float64 { return usage.CostUSD },
		formatValue: transcript.FormatCost,
	}
)

// A usageSeries is the usage of one runtime, or the total of all runtimes.
type usageSeries struct {
	Runtime    string
	ColorIndex int
	Runs       int
	record.Usage
	dailyValues []float64 // of the selected measure
}

// HasBars reports whether s appears in the chart.
func (s *usageSeries) HasBars() bool { return slices.Max(s.dailyValues) > 0 }

func (s *usageSeries) addUsage(runCount int, usage record.Usage) {
	s.Runs += runCount
	s.Usage = s.Add(usage)
}

// Positions and sizes in the chart are percentages, measured from its top left corner.
type (
	chartBar struct {
		X, Y, Width, Height float64
		ColorIndex          int
		Label               string
	}
	axisTick struct {
		Position float64
		Label    string
	}
)

type usageData struct {
	DayCount        int
	DayCountOptions []int
	Measure         string
	Total           usageSeries
	Series          []*usageSeries // by descending token count
	Bars            []chartBar
	DateTicks       []axisTick
	ValueTicks      []axisTick
}

func loadUsagePage(r *pageRequest) (*usageData, error) {
	measure := tokenMeasure
	if r.GetParameter("measure") == costMeasure.name {
		measure = costMeasure
	}
	dayCount := int(min(max(r.getIntegerParameter("days", defaultUsageDays), 1), maxUsageDays))
	dayStarts := listDayStarts(dayCount)
	rows, err := r.db.ListUsage(r.ctx, record.TimeOf(dayStarts[0]))
	if err != nil {
		return nil, err
	}
	data := &usageData{DayCount: dayCount, DayCountOptions: []int{7, 14, 30, 90}, Measure: measure.name}
	seriesByRuntime := map[string]*usageSeries{}
	dayIndex := 0
	for _, row := range rows { // oldest first
		for dayIndex < dayCount-1 && row.At >= record.TimeOf(dayStarts[dayIndex+1]) {
			dayIndex++
		}
		series := seriesByRuntime[row.Runtime]
		if series == nil {
			series = &usageSeries{Runtime: cmp.Or(row.Runtime, "other"), dailyValues: make([]float64, dayCount)}
			seriesByRuntime[row.Runtime] = series
			data.Series = append(data.Series, series)
		}
		series.addUsage(row.Runs, row.Usage)
		series.dailyValues[dayIndex] += measure.getValue(row.Usage)
		data.Total.addUsage(row.Runs, row.Usage)
	}
	slices.SortStableFunc(data.Series, func(a, b *usageSeries) int { return cmp.Compare(b.TotalTokens(), a.TotalTokens()) })
	data.layOutChart(dayStarts, measure)
	return data, nil
}

// listDayStarts returns the local midnights of the last dayCount days, ending with today's.
func listDayStarts(dayCount int) []time.Time {
	year, month, today := time.Now().Date()
	dayStarts := make([]time.Time, dayCount)
	for i := range dayStarts {
		dayStarts[i] = time.Date(year, month, today-dayCount+1+i, 0, 0, 0, 0, time.Local)
	}
	return dayStarts
}

// layOutChart assigns the colors of d.Series, and computes the ticks and one stack of bars per day.
func (d *usageData) layOutChart(dayStarts []time.Time, measure usageMeasure) {
	dailyTotals := make([]float64, d.DayCount)
	for i, series := range d.Series {
		series.ColorIndex = min(i, seriesColorCount-1)
		for dayIndex, value := range series.dailyValues {
			dailyTotals[dayIndex] += value
		}
	}
	gridStep := roundUpGridStep(slices.Max(dailyTotals) / gridIntervalCount)
	for i := range gridIntervalCount + 1 {
		d.ValueTicks = append(d.ValueTicks, axisTick{
			Position: 100 - 100*float64(i)/gridIntervalCount,
			Label:    cmp.Or(measure.formatValue(gridStep*float64(i)), "0"),
		})
	}
	dayWidth := 100 / float64(d.DayCount)
	daysPerTick := d.DayCount/5 + 1
	for dayIndex, dayStart := range dayStarts {
		date := dayStart.Format("Jan 2")
		daysBeforeToday := d.DayCount - 1 - dayIndex
		if daysBeforeToday%daysPerTick == 0 {
			d.DateTicks = append(d.DateTicks, axisTick{Position: dayWidth * (float64(dayIndex) + 0.5), Label: date})
		}
		top := 100.0
		for _, series := range d.Series {
			value := series.dailyValues[dayIndex]
			if value <= 0 {
				continue
			}
			height := 100 * value / (gridStep * gridIntervalCount)
			top -= height
			d.Bars = append(d.Bars, chartBar{
				X:          dayWidth * (float64(dayIndex) + 0.18),
				Y:          top,
				Width:      dayWidth * 0.64,
				Height:     height,
				ColorIndex: series.ColorIndex,
				Label:      fmt.Sprintf("%s, %s: %s", date, series.Runtime, measure.formatValue(value)),
			})
		}
	}
}

// roundUpGridStep rounds step up to 1, 1.5, 2, 3 or 5 times a power of ten. It returns 0 for 0.
func roundUpGridStep(step float64) float64 {
	powerOfTen := math.Pow(10, math.Floor(math.Log10(step)))
	for _, factor := range []float64{1, 1.5, 2, 3, 5} {
		if factor*powerOfTen >= step {
			return factor * powerOfTen
		}
	}
	return 10 * powerOfTen
}
