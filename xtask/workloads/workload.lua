-- Takes the compiler, the virtual machine, the collector and each library through their paces.
-- Nothing printed may depend on addresses, the clock or the order of a hash table.

local function digest(text)
  local hash = 5381
  for i = 1, #text do hash = (hash * 33 ~ text:byte(i)) & 0xffffffffffff end
  return ("%012x"):format(hash)
end

math.randomseed(42)

-- Every operator on every pair of awkward operands, folded by the compiler and at run time.
local operands = { "0", "1", "-1", "7", "63", "64", "0.5", "-0.0", "1e308", "2^53", "'10'", "'x'",
  "math.mininteger", "math.maxinteger", "nil", "true" }
for operator in ("+ - * / // % ^ & | ~ << >> .. < <= == ~= and or"):gmatch("%S+") do
  local results = {}
  for _, left in ipairs(operands) do
    for _, right in ipairs(operands) do
      for _, form in ipairs { "return (%s) %s (%s)", "local a = %s; return a %s (%s)" } do
        local _, result = pcall(load(form:format(left, operator, right), "=operators"))
        results[#results + 1] = result ~= result and "nan" or tostring(result)
      end
    end
  end
  print(operator, digest(table.concat(results, "\n")))
end

local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
for _, mode in ipairs { "incremental", "generational" } do
  collectgarbage(mode)
  local total, finalized, weak = 0, 0, setmetatable({}, { __mode = "k" })
  for i = 1, 60 do
    local root = setmetatable(tree(10), { __gc = function() finalized = finalized + 1 end })
    weak[root] = i
    total = total + size(root)
  end
  collectgarbage()
  collectgarbage()
  print(mode, total, finalized, next(weak))
end

local words = {}
for i = 1, 20000 do
  words[i] = string.char(math.random(97, 122), math.random(65, 90)):rep(math.random(4)) .. i % 97
end
table.sort(words, function(a, b) return #a < #b or #a == #b and a < b end)
table.move(words, 1, 500, 250)
table.insert(words, 7, table.remove(words, 9000))
local text = table.concat(words, " ")
print(digest(text), digest(text:upper():reverse()), text:find("zZzZ", 1, true))
for _, pattern in ipairs { "(%l)(%u)%1", "%f[%w]%a+9%d", "%bab", "[^%s%d]-Q", "()%d%d?$" } do
  local replaced, count = text:gsub(pattern, "<%1>")
  print(pattern, count, digest(replaced))
end
print(("%5.2f %g %a %q %-8s|%+d %x"):format(math.pi, 1e-7, 0.75, "a\n\0", "left", 3, -1))
print(string.unpack("<i3 >d z s2", string.pack("<i3 >d z s2", -70000, 2.5, "zero", "sized")))
print(utf8.len("häßlich €"), utf8.codepoint(utf8.char(72, 228, 8364, 0x10348), 1, -1))
print(tonumber("0x1p4"), tonumber("zz", 36), math.tointeger(3.0), math.fmod(-7, 3), math.ult(1, -1))
print(os.date("!%Y-%m-%d %H:%M:%S", 1234567890))

local function permute(items, n)
  if n <= 1 then return coroutine.yield(items) end
  for i = 1, n do
    items[n], items[i] = items[i], items[n]
    assert(pcall(permute, items, n - 1))
    items[n], items[i] = items[i], items[n]
  end
end
local permutations = {}
for items in coroutine.wrap(function() permute({ 1, 2, 3, 4, 5, 6, 7 }, 7) end) do
  permutations[#permutations + 1] = table.concat(items)
end
print(#permutations, digest(table.concat(permutations)))

local Vector = {}
Vector.__index = Vector
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
function Vector.__lt(a, b) return #a < #b end
function Vector:__len() return self.x * self.x + self.y * self.y end
function Vector:__call(...) return select("#", ...), ... end
function Vector:__tostring() return ("(%s, %s)"):format(self.x, self.y) end
function Vector:__close(problem) print("closing", self, problem) end
print(pcall(function()
  local sum <close> = vector(1, 2) + vector(0.5, -7)
  print(sum < vector(9, 9), sum(nil, "two"))
  error("deliberate", 0)
end))

local function collatz(n)
  local steps = 0
  ::again::
  if n == 1 then return steps end
  n, steps = n % 2 == 0 and n // 2 or 3 * n + 1, steps + 1
  goto again
end
local reloaded, longest = load(string.dump(collatz), "dump", "b"), 0
for n = 30000, 1, -1 do longest = math.max(longest, reloaded(n)) end
local lines = 0
debug.sethook(function() lines = lines + 1 end, "l")
collatz(27)
debug.sethook()
print(longest, lines, digest(string.dump(collatz, true)))

for _, source in ipairs { "x = = 1", "goto nowhere", "s = 'open", "local a <const> = 1; a = 2",
  "return 0x", "return ({}).a.b", "return #5", "local function f() return 1 + f() end f()" } do
  local chunk, problem = load(source, "=bad")
  print(problem or select(2, pcall(chunk)))
end
