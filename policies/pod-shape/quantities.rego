# METADATA
# description: One spelling for each quantity, reached in whole numbers so that nothing is rounded by accident.
package regate.pod_shape.quantities

fields := [
	"container.resources.limits.",
	"container.resources.requests.",
	"env.valueFrom.resourceFieldRef.divisor",
	"spec.overhead.",
	"spec.resources.limits.",
	"spec.resources.requests.",
	"volume.downwardAPI.items.resourceFieldRef.divisor",
	"volume.emptyDir.sizeLimit",
	"volume.ephemeral.volumeClaimTemplate.spec.resources.",
	"volume.projected.sources.downwardAPI.items.resourceFieldRef.divisor",
]

respelled(field, value) := spelling(thousandths(value)) if {
	strings.any_prefix_match(field, fields)
} else := value

binary := {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}

decimal := {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}

# Rounded up, as the API server rounds. Undefined for what is no quantity, or past 9 peta.
thousandths(quantity) := amount if {
	pattern := `^\+?([0-9]*)(?:\.([0-9]*))?(?:[eE]\+?(-?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?$`
	[[_, whole, fraction, exponent, suffix]] := regex.find_all_string_submatch_n(pattern, text(quantity), 1)
	digits := concat("", [whole, fraction])
	digits != ""
	units := number(digits) * bits.lsh(1, object.get(binary, suffix, 0))
	units < 9000000000000000000
	amount := scaled(units, ((number(exponent) + object.get(decimal, suffix, 0)) + 3) - count(fraction))
	amount < 9000000000000000000
}

text(quantity) := json.marshal(quantity) if {
	is_number(quantity)
} else := trim_space(quantity)

# `to_number` takes neither leading zeros nor an empty string.
number(digits) := 0 - to_number(trim_left(digits, "-0")) if {
	startswith(digits, "-")
} else := to_number(trim_left(digits, "0")) if {
	trim_left(digits, "0") != ""
} else := 0

scaled(units, exponent) := units * power_of_ten(exponent) if exponent >= 0

scaled(units, exponent) := (raised - (raised % divisor)) / divisor if {
	exponent < 0
	divisor := power_of_ten(0 - exponent)
	raised := (units + divisor) - 1
}

power_of_ten(exponent) := to_number(substring("1000000000000000000", 0, exponent + 1)) if exponent <= 18

spelling(amount) := sprintf("%dm", [amount]) if {
	amount % 1000 != 0
} else := sprintf("%d%s", [bits.rsh(amount / 1000, shift), suffix]) if {
	amount > 0
	[shift, suffix] := max([[each, name] | some name, each in binary; (amount / 1000) % bits.lsh(1, each) == 0])
} else := sprintf("%d", [amount / 1000])
