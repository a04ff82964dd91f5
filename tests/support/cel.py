"""CEL expressions over `OBJECT`, with the results that the API server gives."""

from tests.support.admission import constraint, load, request, template

OBJECT = {
    "apiVersion": "example.com/v1",
    "kind": "Sample",
    "metadata": {"name": "s", "namespace": "default"},
    "spec": {
        "none": None,
        "one": 1,
        "half": 0.5,
        "huge": 2**70,
        "text": "é😀",
        "cut": "good\0evil",
        "list": [3, 1, 2, 1],
        "mixed": [1, "a", True],
        "map": {"a": 1},
    },
}
TRUE = r"""
request.operation == 'CREATE' && request.namespace == 'default' && oldObject == null
request.userInfo.username == 'admin' && request.kind.group == 'example.com'
!has(request.subResource)
namespaceObject.metadata.labels['kubernetes.io/metadata.name'] == 'default'
has(object.spec.none) && !has(object.spec.missing)
!has(object.spec.none.a) && !has(object.spec.one.a) && !has(oldObject.spec)
object.spec.missing == 1 || true
!(object.spec.missing == 1 && false)
oldObject.?spec.?one.orValue(2) == 2 && object.?spec.?one.orValue(2) == 1
object.spec.?none.?a.orValue(2) == 2 && object.spec.text.?a.orValue(2) == 2
object.spec.?none.a.b.orValue(2) == 2 && object.?spec.map.a.orValue(2) == 1
object.spec.none[?'a'].orValue(2) == 2 && object.spec.list[?9].orValue(2) == 2
object.spec.?one.optMap(x, x + 1).value() == 2 && [1, 2].first().value() == 1
object.spec.one == 1.0 && object.spec.one > 0.5 && size(object.spec.list) < 4.5
type(object.spec.one) == int && type(object.spec.huge) == double
size(object.spec.text) == 2 && object.spec.text.charAt(1) == '😀'
object.spec.cut != 'good' && object.spec.cut.endsWith('evil')
object.spec.cut.find('d.e') == 'd\x00e'
'a,b'.split(',').join('-') == 'a-b' && ' A '.trim().lowerAscii() == 'a'
'abcb'.indexOf('b') == 1 && 'abcb'.lastIndexOf('b') == 3 && 'abcb'.indexOf('b', 2) == 3
'%s has %d'.format(['a', 1]) == 'a has 1' && strings.quote('a') == '"a"'
'a1b22'.find('[0-9]+') == '1' && 'a'.find('b') == '' && 'ab'.matches('b$')
'a1b22'.findAll('[0-9]+') == ['1', '22'] && 'a1b22'.findAll('[0-9]', 2) == ['1', '2']
object.spec.list.indexOf(1) == 1 && object.spec.list.lastIndexOf(1) == 3
['a'].indexOf('b') == -1 && object.spec.mixed.indexOf(true) == 2
object.spec.list.sum() == 7 && [0.5, 1.0].sum() == 1.5 && [1].filter(x, false).sum() == 0
object.spec.list.min() == 1 && ['a', 'b'].max() == 'b'
!object.spec.list.isSorted() && ['a', 'b'].isSorted()
[duration('1m'), duration('1s')].sum() == duration('61s')
[timestamp('2020-01-01T00:00:00Z'), timestamp('2021-01-01T00:00:00Z')].max().getFullYear() == 2021
duration('1500ms').getMilliseconds() == 1500 && int('+1') == 1 && double('1e3') == 1000.0
has(object.spec.?map.a) && !has(object.spec.?none.a) && !object.spec.?none['a'].hasValue()
sets.contains(object.spec.list, [1, 2]) && !sets.intersects([1], [2])
sets.equivalent([1], [1, 1])
object.spec.map.all(k, v, k == 'a' && v == 1) && [5].transformList(i, v, i + v) == [5]
{'a': 1}.transformMap(k, v, v + 1) == {'a': 2} && [5].transformMapEntry(i, v, {v: i}) == {5: 0}
isQuantity('1.5Gi') && isQuantity('1e3') && !isQuantity('1GB') && !isQuantity('')
quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('500m').isLessThan(quantity('1'))
quantity('1000m') == quantity('1') && quantity('0.1n') == quantity('1n')
quantity('1Ki').asInteger() == 1024 && quantity('1.5k').isInteger()
!quantity('1000m').isInteger() && quantity('700m').asApproximateFloat() > 0.7
quantity('1').add(quantity('500m')).sub(2).compareTo(quantity('-0.5')) == 0
quantity('250m').asApproximateFloat() == 0.25 && sign(quantity('-1')) == -1
isURL('https://a/b') && isURL('/b') && !isURL('b') && !isURL('https://a b') && !isURL('https://a#b')
url('https://u@[::1]:80/').getHost() == '[::1]:80' && url('https://[::1]:80').getHostname() == '::1'
url('HTTPS://a:80/b c').getScheme() == 'https' && url('https://a/b c').getEscapedPath() == '/b%20c'
url('https://a:80?k=1&k=a+b&e').getQuery() == {'k': ['1', 'a b'], 'e': ['']}
url('https://a').getPort() == '' && url('/a').getHost() == ''
isIP('10.0.0.1') && !isIP('10.0.0.01') && !isIP('::ffff:1.2.3.4') && !isIP('fe80::1%a')
ip('::1').family() == 6 && ip('127.0.0.9').isLoopback() && ip('0.0.0.0').isUnspecified()
ip('10.0.0.1').isGlobalUnicast() && !ip('255.255.255.255').isGlobalUnicast()
ip('ff02::1').isLinkLocalMulticast() && ip('169.254.0.1').isLinkLocalUnicast()
!ip.isCanonical('2001:DB8::1') && string(ip('2001:DB8:0::1')) == '2001:db8::1' && string(1) == '1'
cidr('10.0.0.0/8').containsIP('10.1.1.1') && !cidr('::/0').containsIP(ip('10.1.1.1'))
cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !cidr('10.0.0.0/16').containsCIDR('10.0.0.0/8')
cidr('10.0.0.1/8').masked() == cidr('10.0.0.0/8') && cidr('10.0.0.1/8').ip() == ip('10.0.0.1')
cidr('::/0').prefixLength() == 0 && !isCIDR('10.0.0.0/33') && !isCIDR('10.0.0.0')
semver('1.10.0').isGreaterThan(semver('1.9.0')) && semver('1.0.0-a').isLessThan(semver('1.0.0'))
semver('1.2.3+a') == semver('1.2.3') && semver('v1.02', true).minor() == 2 && !isSemver('v1.0.0')
""".strip().splitlines()
ERRORS = r"""
object.spec.missing == 1
object.spec.none.a == 1
object.spec.one + object.spec.text == 1
9223372036854775807 + object.spec.one > 0
[9223372036854775807, 1].sum() > 0
int(' ' + string(object.spec.one)) == 1
duration(object.spec.one == 1 ? 'inf' : '') > duration('1s')
object.spec.list.filter(x, false).min() == 1
'a'.find(object.spec.text + '(') == ''
quantity(object.spec.one).isInteger()
quantity('1GB').isInteger()
quantity('1.5').asInteger() == 1
url('b').getHost() == ''
cidr('10.0.0.0/8').containsIP(object.spec.text)
semver('1').major() == 1
""".strip().splitlines()


def cel_template(*validations, **source):
    """A validation is an expression, or an object with one."""
    listed = [{"expression": each} if isinstance(each, str) else each for each in validations]
    return template(
        code=[{"engine": "K8sNativeValidation", "source": {"validations": listed} | source}]
    )


def both_ways(expressions):
    """Validations for which `results` can tell true, false and an error apart."""
    return [
        {"expression": f"({text}) == {value}", "message": f"{index} {value}"}
        for index, text in enumerate(expressions)
        for value in ("true", "false")
    ]


def results(expressions, messages):
    """By the messages of `both_ways`. An error is None."""
    failed = {tuple(message.split()[-2:]) for message in messages}
    return {
        text: True if (f"{n}", "false") in failed else False if (f"{n}", "true") in failed else None
        for n, text in enumerate(expressions)
    }


def regates_results(expressions):
    default = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}
    policy = load(
        cel_template(*both_ways(expressions), failurePolicy="Ignore"), constraint(), default
    )
    verdict = policy.admit(request(OBJECT, userInfo={"username": "admin"}))
    assert not any(each.failure for each in verdict.violations), verdict.message
    return results(expressions, (each.message for each in verdict.violations))
